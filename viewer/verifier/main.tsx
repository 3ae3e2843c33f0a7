import "./no-eval.ts";
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf, SelloError } from "../../src/error.ts";
import { MAX_EVIDENCE_BYTES } from "../../src/limits.ts";
import { EVIDENCE_CAVEATS, type EvidenceReport, verifyEvidence } from "../../src/owner/evidence/verify.ts";
import { Icon } from "../parts/icon.tsx";
import { Quoted } from "../parts/receipt.tsx";
import { Verdict } from "../parts/verdict.tsx";
import { DropZone, Slot } from "./drop-zone.tsx";
import { Results } from "./results.tsx";
import {
  type Dropped,
  readDropped,
  readTrustFile,
  TRUST_FILES,
  type TrustFiles,
  type TrustKind,
  verifierOf,
} from "./trust.ts";

const KINDS = Object.keys(TRUST_FILES) as TrustKind[];

type Files = Partial<TrustFiles> & { evidence?: Dropped };
type Outcome = { report: EvidenceReport; rootKey: string } | { failure: string };

function Page(): JSX.Element {
  const [files, setFiles] = useState<Files>({});
  const [checked, setChecked] = useState<{ files: Files; outcome: Outcome }>();
  useEffect(() => {
    let isCurrent = true;
    if (isComplete(files)) void check(files).then((outcome) => isCurrent && setChecked({ files, outcome }));
    return () => {
      isCurrent = false;
    };
  }, [files]);
  const outcome = checked?.files === files ? checked.outcome : undefined;

  async function takeEvidence([file, ...others]: File[]): Promise<void> {
    // If this one is refused, the verdict on the last one must not stay beside it.
    setFiles((held) => ({ ...held, evidence: undefined }));
    if (others.length > 0) throw new SelloError("usage", "this takes one evidence file at a time");
    const evidence = await readDropped(file as File, MAX_EVIDENCE_BYTES);
    setFiles((held) => ({ ...held, evidence }));
  }
  async function takeTrust(dropped: File[]): Promise<void> {
    const read = await Promise.all(dropped.map(readTrustFile));
    // Keeping only one of two registries would lose the other's revocations.
    for (const kind of KINDS) {
      const names = read.flatMap(([each, { name }]) => (each === kind ? name : []));
      if (names.length > 1)
        throw new SelloError(
          "usage",
          `${names.join(" and ")} each read as a ${TRUST_FILES[kind][0].toLowerCase()}; give only one`,
        );
    }
    setFiles((held) => ({ ...held, ...Object.fromEntries(read) }));
  }

  return (
    <>
      <header class="masthead">
        <h1>
          <Icon name="seal" /> Sello <span>Evidence verifier</span>
        </h1>
        <span class="tag note">Works offline</span>
      </header>
      <main>
        <div class="zones">
          <DropZone
            title="1. Whom you trust"
            hint="Get these from your own sources. Whoever supplies them can make anything verify, so never take them from the sender of the evidence."
            button="Choose your files"
            multiple
            onFiles={takeTrust}
          >
            {KINDS.map((kind) => (
              <Slot
                key={kind}
                label={TRUST_FILES[kind][0]}
                usual={TRUST_FILES[kind][1]}
                given={files[kind]?.name}
              />
            ))}
          </DropZone>
          <DropZone
            title="2. The evidence"
            hint="The file that you were sent. It is checked in this page, nothing is uploaded, and no key is ever taken from it."
            button="Choose the evidence"
            onFiles={takeEvidence}
          >
            <Slot label="Evidence" usual="evidence.json" given={files.evidence?.name} />
          </DropZone>
        </div>
        <section class="card caveats" aria-label="What evidence does not show">
          <Icon name="note" />
          <div>
            <strong>Evidence shows what a service signed and a log recorded.</strong>
            {EVIDENCE_CAVEATS.map((caveat) => (
              <p key={caveat}>{caveat}</p>
            ))}
          </div>
        </section>
        <div class="outcome">
          {isComplete(files) && !outcome && (
            <Verdict tone="note" title="Checking…">
              A file of many receipts takes a while.
            </Verdict>
          )}
          {outcome && "failure" in outcome && (
            <Verdict tone="bad" title="Nothing was verified">
              <Quoted text={outcome.failure} />
            </Verdict>
          )}
          {outcome && "report" in outcome && (
            <>
              <Results report={outcome.report} />
              <p class="hint">
                The registry was signed by the root key <Quoted text={outcome.rootKey} />.
              </p>
            </>
          )}
        </div>
      </main>
    </>
  );
}

function isComplete(files: Files): files is Required<Files> {
  return files.evidence !== undefined && KINDS.every((kind) => files[kind]);
}

async function check({ evidence, ...trust }: Required<Files>): Promise<Outcome> {
  try {
    const { rootKey, ...verifier } = verifierOf(trust);
    return { report: await verifyEvidence(evidence.bytes, verifier), rootKey };
  } catch (thrown) {
    return { failure: messageOf(thrown) };
  }
}

// Otherwise the browser would leave this page to show a dropped file.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
render(<Page />, document.body);
