import { compiler, type MarkdownToJSX } from "markdown-to-jsx/react";
import { memo } from "react";
import { Outside } from "./Text";

const MAX_CHARACTERS = 50_000;

const OPTIONS: MarkdownToJSX.Options = {
  disableParsingRawHTML: true,
  disableFrontmatter: true,
  forceBlock: true,
  wrapper: null,
  // An id from a model's heading could take the place of one of ours.
  slugify: () => "",
  overrides: {
    a: ({ href, children }) => <Outside href={href}>{children}</Outside>,
    // Fetching a picture would tell its host whatever the model put in the address.
    img: ({ src, alt }) => <Outside href={src}>[Image: {alt || src}]</Outside>,
    // A fence's first line may carry attributes, with which a reply could take on our styles.
    code: ({ children }) => <code>{children}</code>,
    input: ({ checked }) => <span>{checked ? "☑" : "☐"}</span>,
    h1: "h3",
    h2: "h3",
  },
};

/** What a model wrote. HTML in it stays text. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  if (text.length > MAX_CHARACTERS) return <div className="verbatim">{text}</div>;
  return <div className="prose">{compiler(text, OPTIONS)}</div>;
});
