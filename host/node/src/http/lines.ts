/** Makes a function that takes text in pieces, and passes on each line once it is whole. */
export function splitLines(onLine: (line: string) => void): (piece: string) => void {
  let begun = "";
  return (piece) => {
    const lines = piece.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop() ?? "";
    for (const line of lines) onLine(line);
  };
}
