import { useState } from "react";
import type { Got } from "../api/types";

type Found = Got<"/v1/search">["results"][number];

const SHOWN_LINES = 10;
const MARKED_LINES = 4;
const MAX_COLUMNS = 500;

export function Hit({ hit }: { hit: Found }) {
  const [whole, setWhole] = useState(false);
  const lines = hit.text.split("\n").map((text, place) => ({ text, number: hit.startLine + place }));
  const marked = hit.matchingLines.slice(0, MARKED_LINES);
  const around = (marked[0] ?? hit.startLine) - hit.startLine - 3;
  const first = Math.max(0, Math.min(around, lines.length - SHOWN_LINES));
  const place = `${hit.path}:${hit.startLine}-${hit.endLine}`;
  return (
    <section className="card hit" aria-label={place}>
      <h2 className="mono">
        {hit.path}
        <span className="tally">
          {hit.startLine}–{hit.endLine}
        </span>
      </h2>
      <pre>
        {(whole ? lines : lines.slice(first, first + SHOWN_LINES)).map(({ text, number }) => (
          <span key={number} data-line={number} className={marked.includes(number) ? "matching" : undefined}>
            {text.length > MAX_COLUMNS ? `${text.slice(0, MAX_COLUMNS)}…` : text}
            {"\n"}
          </span>
        ))}
      </pre>
      {lines.length > SHOWN_LINES && (
        <button type="button" className="more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${lines.length} lines`}
        </button>
      )}
    </section>
  );
}
