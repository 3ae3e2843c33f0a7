import type { ComponentChildren, JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { printable } from "../../src/display.ts";
import { messageOf } from "../../src/error.ts";
import { Icon } from "../parts/icon.tsx";
import { Quoted } from "../parts/receipt.tsx";

interface Props {
  title: string;
  hint: string;
  button: string;
  multiple?: boolean;
  /** What it throws is shown in the zone. */
  onFiles(files: File[]): Promise<void>;
  children: ComponentChildren;
}

export function DropZone({ title, hint, button, multiple, onFiles, children }: Props): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const [isOver, setOver] = useState(false);
  const [failure, setFailure] = useState<string>();

  function take(files: FileList | null | undefined): void {
    if (!files?.length) return;
    setFailure(undefined);
    onFiles([...files]).catch((thrown) => setFailure(messageOf(thrown)));
  }

  return (
    <section
      class={isOver ? "card zone over" : "card zone"}
      aria-label={title}
      onDragOver={() => setOver(true)}
      onDragLeave={() => setOver(false)}
      onDrop={({ dataTransfer }) => {
        setOver(false);
        take(dataTransfer?.files);
      }}
    >
      <h2>{title}</h2>
      <p class="hint">{hint}</p>
      <ul>{children}</ul>
      {failure && (
        <p class="bad failure" role="alert">
          {printable(failure)}
        </p>
      )}
      <p class="hint">
        <button type="button" onClick={() => input.current?.click()}>
          {button}
        </button>
        or drop {multiple ? "them" : "it"} here
      </p>
      <input
        ref={input}
        type="file"
        hidden
        multiple={multiple}
        onChange={({ currentTarget }) => {
          take(currentTarget.files);
          // So that the same file can be chosen again after it has been changed.
          currentTarget.value = "";
        }}
      />
    </section>
  );
}

export function Slot({ label, usual, given }: { label: string; usual: string; given?: string }): JSX.Element {
  return (
    <li class={given === undefined ? "slot" : "slot filled"}>
      <Icon name="file" />
      {label}
      <code>{given === undefined ? `needs ${usual}` : <Quoted text={given} />}</code>
    </li>
  );
}
