//! Scrubs a body that arrives in chunks. Only what may be the start of a secret is held back.

use std::ops::Range;

use bytes::Bytes;

use super::{DISTINCTIVE_BYTES, Scrubber, stands_alone};

/// How much of what was passed on is kept, to tell whether a short secret stands by itself.
const CONTEXT_BYTES: usize = 32;

pub struct Flow {
    scrubber: Scrubber,
    /// The end of what was passed on, and then what is held back.
    bytes: Vec<u8>,
    passed: usize,
}

/// Bytes with JSON's escapes undone.
#[derive(Default)]
struct Unescaped {
    bytes: Vec<u8>,
    /// Where each came from. The last is the end, or the start of an escape that is not whole yet.
    places: Vec<usize>,
}

enum Escape {
    Whole(char, usize),
    Unfinished,
    None,
}

fn escape_at(bytes: &[u8]) -> Escape {
    let unit = |at: usize| u16::from_str_radix(str::from_utf8(bytes.get(at..at + 4)?).ok()?, 16).ok();
    let could_go_on = |form: &[u8]| {
        let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'0' { byte.is_ascii_hexdigit() } else { byte == wanted };
        bytes.len() < form.len() && bytes.iter().zip(form).all(fits)
    };
    match (bytes.get(1), unit(2)) {
        (Some(b'u'), Some(0xd800..0xdc00)) if could_go_on(br"\u0000\u0000") => Escape::Unfinished,
        (Some(b'u'), Some(first)) => match char::decode_utf16([Some(first), unit(8)].into_iter().flatten()).next() {
            Some(Ok(letter)) => Escape::Whole(letter, 6 * letter.len_utf16()),
            _ => Escape::None,
        },
        _ if could_go_on(br"\u0000") => Escape::Unfinished,
        (Some(letter), _) => match br#""\/bfnrt"#.iter().position(|known| known == letter) {
            Some(place) => Escape::Whole(b"\"\\/\x08\x0c\n\r\t"[place].into(), 2),
            None => Escape::None,
        },
        (None, _) => Escape::Unfinished,
    }
}

impl Unescaped {
    fn of(bytes: &[u8], from: usize) -> Self {
        let mut unescaped = Self::default();
        let mut place = from;
        while let Some(byte) = bytes.get(place) {
            let escape = if *byte == b'\\' { escape_at(&bytes[place..]) } else { Escape::None };
            let length = match escape {
                Escape::Unfinished => break,
                Escape::Whole(letter, length) => {
                    unescaped.bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes());
                    length
                }
                Escape::None => {
                    unescaped.bytes.push(*byte);
                    1
                }
            };
            unescaped.places.resize(unescaped.bytes.len(), place);
            place += length;
        }
        unescaped.places.push(place);
        unescaped
    }
}

impl Flow {
    pub fn new(scrubber: Scrubber) -> Self {
        Self { scrubber, bytes: Vec::new(), passed: 0 }
    }

    /// What can be passed on now.
    pub fn push(&mut self, chunk: Bytes) -> Bytes {
        if self.scrubber.is_empty() {
            return chunk;
        }
        self.bytes.extend_from_slice(&chunk);
        self.take(false)
    }

    pub fn finish(&mut self) -> Bytes {
        self.take(true)
    }

    /// Where the longest end of `bytes` begins that more bytes could make a secret, or no secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let longest = |spelling: &String| {
            let most = spelling.len() - usize::from(spelling.len() >= DISTINCTIVE_BYTES);
            (1..=most.min(bytes.len())).rev().find(|length| bytes.ends_with(&spelling.as_bytes()[..*length]))
        };
        bytes.len() - self.scrubber.spellings.iter().filter_map(longest).max().unwrap_or(0)
    }

    fn secrets_in<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
        let everything = self.scrubber.matcher().is_none().then_some(0..bytes.len());
        let found = self.scrubber.matcher().into_iter().flat_map(move |matcher| matcher.find_iter(bytes));
        found.map(|found| found.range()).chain(everything)
    }

    fn take(&mut self, is_last: bool) -> Bytes {
        let Self { bytes, passed, .. } = &*self;
        let fresh = &bytes[*passed..];
        let counts =
            |length: usize, place: &Range<usize>| length >= DISTINCTIVE_BYTES || stands_alone(bytes, place.clone());
        let shifted = self.secrets_in(fresh).map(|found| passed + found.start..passed + found.end);
        let mut secrets: Vec<_> = shifted.filter(|place| counts(place.len(), place)).collect();
        let mut end = passed + self.undecided_from(fresh);
        if fresh.contains(&b'\\') {
            let Unescaped { bytes: plain, places } = Unescaped::of(bytes, *passed);
            let found = self.secrets_in(&plain).map(|found| (found.len(), places[found.start]..places[found.end]));
            secrets.extend(found.filter(|(length, place)| counts(*length, place)).map(|(_, place)| place));
            end = end.min(places[self.undecided_from(&plain)]);
            secrets.sort_by_key(|place| place.start);
        }
        if is_last {
            end = bytes.len();
        }
        for secret in secrets.iter().rev() {
            end = if secret.end > end { end.min(secret.start) } else { end };
        }

        let mut clean = Vec::with_capacity(end - passed);
        let mut copied = *passed;
        for secret in secrets.into_iter().take_while(|secret| secret.start < end) {
            if secret.start >= copied {
                clean.extend_from_slice(&bytes[copied..secret.start]);
                clean.extend_from_slice(Scrubber::MASK.as_bytes());
            }
            copied = copied.max(secret.end);
        }
        clean.extend_from_slice(&bytes[copied..end]);
        self.passed = end.min(CONTEXT_BYTES);
        self.bytes.drain(..end - self.passed);
        clean.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::Secret;

    fn flow() -> Flow {
        Flow::new(Scrubber::of([&Secret::new("sk-live/9é😀x"), &Secret::new("test")]))
    }

    fn in_chunks(bytes: &[u8], mut length: impl FnMut() -> usize) -> Vec<u8> {
        let mut flow = flow();
        let mut clean = Vec::new();
        let mut rest = Bytes::copy_from_slice(bytes);
        while !rest.is_empty() {
            clean.extend(flow.push(rest.split_to(length().min(rest.len()))));
        }
        clean.extend(flow.finish());
        clean
    }

    #[test]
    fn a_secret_is_found_wherever_the_chunks_end() {
        let text = r#"a sk-live/9é😀x "sk\u002Dlive\/9\u00e9\ud83d\ude00x" latest tests "test" \\ \u12 sk-li"#;
        let wanted = r#"a [secret] "[secret]" latest tests "[secret]" \\ \u12 sk-li"#;
        for length in 1..=text.len() {
            assert_eq!(String::from_utf8(in_chunks(text.as_bytes(), || length)).unwrap(), wanted, "{length}");
        }
    }

    #[test]
    fn a_chunk_that_cannot_begin_a_secret_is_passed_on_whole() {
        assert_eq!(flow().push("data: {\"token\": \"sk\\n\"}\n\n".into()), "data: {\"token\": \"sk\\n\"}\n\n");
    }

    #[test]
    fn any_bytes_come_out_the_same_however_they_are_cut() {
        let pieces: [&[u8]; 10] =
            [b"\\", b"u", b"d83d", b"00", b" ", b"\xff", b"te", b"st", b"sk-live/9", "é😀x".as_bytes()];
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..12).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            let whole = in_chunks(&bytes, || usize::MAX);
            assert_eq!(in_chunks(&bytes, || random.usize(1..5)), whole, "{}", bytes.escape_ascii());
            assert!(!String::from_utf8_lossy(&whole).contains("sk-live/9é😀x"));
        }
    }
}
