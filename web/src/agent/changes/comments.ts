export type Line = { path: string; key: string; number: number; removed: boolean; code: string };
export type Comment = Line & { text: string };

/** After a new commit, a line with the same number may be another line. */
export const isOn = (comment: Line, line: Line) =>
  comment.path === line.path && comment.key === line.key && comment.code === line.code;

export function asFollowUp(comments: Comment[]) {
  const parts = comments.map(
    ({ path, number, removed, code, text }) =>
      `${path}:${number}${removed ? " (a line that you removed)" : ""}\n> ${code.trim().slice(0, 300)}\n${text}`,
  );
  return ["Address these comments on your changes.", ...parts].join("\n\n");
}
