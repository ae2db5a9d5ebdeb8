import { type HunkData, markEdits, tokenize } from "react-diff-view";
import { refractor } from "refractor";
import jsx from "refractor/jsx";
import toml from "refractor/toml";
import tsx from "refractor/tsx";

for (const language of [jsx, toml, tsx]) refractor.register(language);

const ALIASES = new Map(
  Object.entries({ rs: "rust", h: "c", cc: "cpp", hpp: "cpp", mjs: "js", cjs: "js", pyi: "py", zsh: "bash" }),
);
// Grammars are regular expressions, which a minified file can keep busy for seconds.
const MAX_LINE = 1000;
const MAX_LINES = 3000;

// The diff viewer expects the list of nodes that older versions of refractor returned.
const highlighter = { highlight: (text: string, language: string) => refractor.highlight(text, language).children };

export function highlight(path: string, hunks: HunkData[]) {
  const changes = hunks.flatMap((hunk) => hunk.changes);
  if (changes.length > MAX_LINES || changes.some((change) => change.content.length > MAX_LINE)) return null;
  const ending = path.split(/[./]/).at(-1)?.toLowerCase() ?? "";
  const language = ALIASES.get(ending) ?? ending;
  const enhancers = [markEdits(hunks, { type: "line" })];
  try {
    return tokenize(
      hunks,
      refractor.registered(language) ? { highlight: true, refractor: highlighter, language, enhancers } : { enhancers },
    );
  } catch {
    // A diff without colours can still be read.
    return null;
  }
}
