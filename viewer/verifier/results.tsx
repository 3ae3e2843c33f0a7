import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { counted } from "../../src/display.ts";
import { placeName } from "../../src/owner/evidence/format.ts";
import type { EvidenceCheck, EvidenceReport, ExhibitReport } from "../../src/owner/evidence/verify.ts";
import { Icon } from "../parts/icon.tsx";
import { Check, Facts, NoteChecks, Quoted } from "../parts/receipt.tsx";
import { StatusLabel } from "../parts/status.tsx";
import { TONES, Verdict } from "../parts/verdict.tsx";

const SHOWN_AT_ONCE = 50;
const RANKS = { found: 0, unchecked: 1, verified: 2 };
const LABELS = { found: "failed", unchecked: "could not be checked", verified: "verified" };
const TITLES = {
  verified: "The evidence verifies",
  found: "The evidence does not verify",
  unchecked: "Not all of the evidence could be checked",
};
const SUBJECTS: Record<EvidenceCheck["name"], string> = {
  witnessed: "Checkpoint",
  included: "Place in the log",
  registered: "Service's key",
  unrevoked: "Revocation",
  signed: "Signature",
  opened: "Contents",
};

export function Results({ report: { verdict, receipts } }: { report: EvidenceReport }): JSX.Element {
  const [limit, setLimit] = useState(SHOWN_AT_ONCE);
  const ordered = receipts.toSorted((a, b) => RANKS[a.verdict] - RANKS[b.verdict]);
  const verified = receipts.filter((receipt) => receipt.verdict === "verified").length;
  return (
    <>
      <Verdict tone={TONES[verdict]} title={TITLES[verdict]}>
        {verified.toLocaleString("en")} of {counted(receipts.length, "receipt")} verified against your policy
        and registry.
      </Verdict>
      {ordered.slice(0, limit).map((exhibit) => (
        <Exhibit key={placeName(exhibit)} exhibit={exhibit} />
      ))}
      {limit < receipts.length && (
        <button type="button" onClick={() => setLimit(limit + SHOWN_AT_ONCE)}>
          Show more ({(receipts.length - limit).toLocaleString("en")} left)
        </button>
      )}
    </>
  );
}

function Exhibit({ exhibit }: { exhibit: ExhibitReport }): JSX.Element {
  const { verdict, checks, receipt } = exhibit;
  return (
    <article class="card exhibit">
      <header>
        <h3>
          <Quoted text={receipt?.actionType ?? placeName(exhibit)} />
        </h3>
        {receipt && (
          <p class="subject">
            <StatusLabel status={receipt.status} /> <Quoted text={receipt.service} />
          </p>
        )}
        <span class={`tag ${TONES[verdict]}`}>
          <Icon name={TONES[verdict]} /> {LABELS[verdict]}
        </span>
      </header>
      <ul class="checks" aria-label="Checks">
        <NoteChecks outcome={receipt?.outcome} />
        {checks.map(({ name, verdict, message, code }) => (
          <Check
            key={name}
            tone={TONES[verdict]}
            title={code ? `${SUBJECTS[name]} ${LABELS[verdict]}` : SUBJECTS[name]}
          >
            <Quoted text={code ? `${message} [${code}]` : message} />
          </Check>
        ))}
      </ul>
      {receipt && <Facts {...receipt} fields={[receipt.fields]} />}
    </article>
  );
}
