/** The text of a reply. */

const BYTE_ORDER_MARKS = { "utf-8": [0xef, 0xbb, 0xbf], "utf-16be": [0xfe, 0xff], "utf-16le": [0xff, 0xfe] };

export interface Decoded {
  text: string;
  /** Encoding the text gives the same bytes again. */
  isPlainUtf8: boolean;
}

/** Decodes by the byte order mark, or else the declared charset, or else as UTF-8. */
export function decode(body: Uint8Array, contentType: string | null | undefined): Decoded {
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([, mark]) => mark.every((byte, at) => body[at] === byte));
  const decoder = marked ? decoderFor(marked[0]) : decoderOf(contentType);
  const text = decoder.decode(body);
  return { text, isPlainUtf8: !marked && decoder.encoding === "utf-8" && !text.includes("\ufffd") };
}

/** For the declared charset, or else UTF-8. */
export function decoderOf(contentType: string | null | undefined): TextDecoder {
  return decoderFor(/;\s*charset="?([^";]+)/i.exec(contentType ?? "")?.[1]);
}

function decoderFor(charset: string | undefined): TextDecoder {
  try {
    return new TextDecoder(charset);
  } catch {
    return new TextDecoder();
  }
}
