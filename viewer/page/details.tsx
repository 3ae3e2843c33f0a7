import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { counted } from "../../src/display.ts";
import type { AgentEvent, LogReport } from "../../src/owner/report.ts";
import { Icon } from "../parts/icon.tsx";
import { Check, Facts, NoteChecks, Quoted, SignatureCheck } from "../parts/receipt.tsx";
import { StatusLabel } from "../parts/status.tsx";
import type { Row } from "../wire.ts";
import { ask } from "./api.ts";

const MAX_RECEIPTS_SHOWN = 20;

interface Props {
  row: Row;
  logs: LogReport[];
  isLive: boolean;
  onEvidence(): void;
  onClose(): void;
}

export function Details({ row, logs, isLive, onEvidence, onClose }: Props): JSX.Element {
  const [loaded, setLoaded] = useState<{ id: number; event: AgentEvent }>();
  useEffect(() => {
    if (!isLive) return;
    const leaving = new AbortController();
    ask(`events/${row.id}`, { signal: leaving.signal })
      .then(async (response) => setLoaded({ id: row.id, event: await response.json() }))
      // The feed finds out why, and says so: the server is gone, or the event is.
      .catch(() => {});
    return () => leaving.abort();
  }, [row, isLive]);
  const heading = useRef<HTMLElement>(null);
  // In a narrow window this opens below the timeline, perhaps out of sight.
  useEffect(() => void heading.current?.scrollIntoView({ block: "nearest" }), []);
  const event = loaded?.id === row.id ? loaded.event : undefined;

  return (
    <aside
      id="details"
      class="details"
      aria-label="Receipt"
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && onClose()}
    >
      <header ref={heading}>
        <h3>
          <Quoted text={row.actionType} />
        </h3>
        <button type="button" onClick={onEvidence}>
          <Icon name="download" /> Evidence
        </button>
        <button type="button" class="plain" aria-label="Close" onClick={onClose}>
          <Icon name="cross" />
        </button>
      </header>
      <p class="subject">
        <StatusLabel status={row.status} />
        <Quoted text={row.service} />
        {row.agent && <Quoted text={row.agent} />}
      </p>
      {event ? (
        <Checks event={event} logs={logs} />
      ) : (
        <p class="hint">{isLive ? "Loading…" : "The checks can be shown once the connection is back."}</p>
      )}
    </aside>
  );
}

function Checks({ event, logs }: { event: AgentEvent; logs: LogReport[] }): JSX.Element {
  const shown = event.receipts.slice(0, MAX_RECEIPTS_SHOWN);
  const unshown = event.receipts.length - shown.length;
  return (
    <>
      <ul class="checks" aria-label="Checks">
        <NoteChecks {...event} />
        <SignatureCheck {...event} />
        {shown.map(({ log, index }) => (
          <Check key={`${log} ${index}`} title="In the log">
            Entry {index} of <Quoted text={log} /> is proven to be under a checkpoint that the log signed
            {logs.find(({ url }) => url === log)?.witnesses.length
              ? " and your quorum of witnesses cosigned."
              : ", with no witness known to vouch for it."}
          </Check>
        ))}
        {unshown > 0 && <Check title={`And ${counted(unshown, "more receipt")}`}>Each is proven too.</Check>}
        <Check title="Encrypted to you">
          Your key opens it, and it is bound to the token reference below.
        </Check>
        {event.recipients && (
          <Check tone="note" title="Also readable by">
            <Quoted text={event.recipients.join(", ")} />, on the service's word.
          </Check>
        )}
        <Check tone="note" title="Not checked">
          What the action was, when it ran and how it ended are the service's word.
        </Check>
      </ul>
      <Facts {...event} fields={shown.map(({ fields }) => fields)} />
    </>
  );
}
