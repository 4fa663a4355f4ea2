//! Source that is appended to a built component, for its interpreter to run in place of what it was built with.
//!
//! It is the last custom section, and ends with its text's length so that it can be found from the end.

/// The name of the section, and the key under which a guest's `config` has its text.
pub const NAME: &str = "windlass:source";
const LENGTH_BYTES: usize = size_of::<u32>();

fn header(text_bytes: usize) -> Vec<u8> {
    let size = 1 + NAME.len() + text_bytes + LENGTH_BYTES;
    // LEB128, padded to its five bytes.
    let size = (0..5).map(|place| (size >> (7 * place)) as u8 & 0x7f | if place < 4 { 0x80 } else { 0 });
    [0].into_iter().chain(size).chain([NAME.len() as u8]).chain(NAME.bytes()).collect()
}

/// The component with this source, in place of any that it has.
pub fn with_source(component: &[u8], source: &str) -> Vec<u8> {
    let built = split(component).map_or(component, |(built, _)| built);
    [built, &header(source.len()), source.as_bytes(), &(source.len() as u32).to_le_bytes()].concat()
}

/// The component as it was built, and the source, if it has any.
pub fn split(component: &[u8]) -> Option<(&[u8], &str)> {
    let (rest, length) = component.split_last_chunk::<LENGTH_BYTES>()?;
    let length = u32::from_le_bytes(*length) as usize;
    let (rest, source) = rest.split_at(rest.len().checked_sub(length)?);
    Some((rest.strip_suffix(&header(length)[..])?, str::from_utf8(source).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_source_replaces_the_old() {
        let edited = with_source(&with_source(b"built", "first"), "sécond");
        assert_eq!(split(&edited), Some((&b"built"[..], "sécond")));
    }

    #[test]
    fn no_damage_to_its_frame_passes_for_source() {
        let whole = with_source(b"", "text");
        let text = whole.len() - 8..whole.len() - 4;
        for place in (0..whole.len()).filter(|place| !text.contains(place)) {
            assert_eq!(split(&whole[..place]), None);
            for change in 1..=u8::MAX {
                let mut damaged = whole.clone();
                damaged[place] ^= change;
                assert_eq!(split(&damaged), None);
            }
        }
    }
}
