const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** An unknown cost is never shown as zero. */
export function money(usd?: number | null) {
  if (usd == null) return "Unknown";
  return usd > 0 && usd < 0.005 ? "<$0.01" : dollars.format(usd);
}

export const compact = (number: number) => short.format(number);
export const whole = (number: number) => number.toLocaleString("en");
export const count = (number: number, noun: string) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds: number) {
  if (seconds < 59.5) return `${seconds < 10 ? seconds.toFixed(1) : Math.round(seconds)}\u00a0s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${(seconds / 3600).toFixed(1)} h` : `${(seconds / 86_400).toFixed(1)} days`;
}

export function bytes(size: number) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${Math.round(size / 1000)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** `owner/name` for a forge's repository, and the folder's name for a local one. */
export function repositoryName(url: string) {
  const parts = url
    .replace(/\/?\.git$/, "")
    .split(/[/:]/)
    .filter(Boolean);
  return parts.slice(url.startsWith("/") ? -1 : -2).join("/") || url;
}

export function sentence(code: string) {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

export const isWebLink = (url?: string | null): url is string => /^https?:\/\//i.test(url ?? "");

/** A line of Markdown, for a row that has no room for code and emphasis. */
export const withoutMarks = (line: string) => line.replace(/^#+ /, "").replace(/`([^`]+)`|\*\*([^*]+)\*\*/g, "$1$2");

export const percent = (share: number) => `${Math.round(100 * share)}%`;
export const signed = (number: number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

/** Without its provider. */
export const modelName = (id: string) => id.slice(id.indexOf(":") + 1);
