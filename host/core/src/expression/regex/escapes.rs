//! All that starts with a backslash. An escape with no meaning stands for its character, as `\<` and `\h` do.

use super::class::Class;
use super::parse::Parser;
use super::tree::{Anchor, Node, Reference};
use super::{Checked, Refusal};

const ENDS_EARLY: Refusal = Refusal::Invalid("it ends in an escape");
const BAD_CODE: Refusal = Refusal::Invalid("an escape is no character; write `\\x{e9}` for one beyond ASCII");

impl Parser<'_> {
    /// After the backslash, outside brackets.
    pub fn escape(&mut self) -> Checked<Node> {
        if let Some(class) = self.escaped_class(Class::bare_property)? {
            return class.into_node();
        }
        if let Some(number) = self.group_number() {
            return Ok(self.back_reference(Reference::Number(number)));
        }
        let before = self.rest;
        Ok(match self.next().ok_or(ENDS_EARLY)? {
            'A' => Node::Anchor(Anchor::TextStart),
            'z' => Node::Anchor(Anchor::TextEnd),
            'Z' => Node::Anchor(Anchor::LastLineEnd),
            'G' => Node::Anchor(Anchor::SearchStart),
            'b' => Node::Anchor(Anchor::WordBoundary),
            'B' => Node::Anchor(Anchor::NoWordBoundary),
            'K' => Node::Keep,
            'N' => Class::any_but_newline().into_node()?,
            'O' => Class::any().into_node()?,
            'R' => {
                let pair = Node::Sequence(vec![Node::Char('\r'), Node::Char('\n')]);
                Node::Atomic(Box::new(Node::Alternatives(vec![pair, Class::line_break().into_node()?])))
            }
            'X' | 'y' | 'Y' => return Err(Refusal::Unsupported("grapheme clusters")),
            'k' => self.delimited_reference()?.map_or(self.literal('k'), |group| self.back_reference(group)),
            'g' => self.delimited_reference()?.map_or(self.literal('g'), Node::Call),
            _ => {
                self.rest = before;
                let character = self.escaped_character()?;
                self.literal(character)
            }
        })
    }

    fn back_reference(&self, group: Reference) -> Node {
        Node::BackReference { group, ignores_case: self.options.ignores_case }
    }

    /// A number above 9 is a group's only if there are so many before it. Otherwise it is octal.
    fn group_number(&mut self) -> Option<usize> {
        let before = self.rest;
        let number = self.digits(10, 10).parse().ok();
        let number = number.filter(|number| !before.starts_with('0') && *number <= self.groups.len().max(9));
        if number.is_none() {
            self.rest = before;
        }
        number
    }

    /// After a backslash: `\d`, `\p{Greek}` and their like.
    pub fn escaped_class(&mut self, look_up: fn(&str) -> Checked<Class>) -> Checked<Option<Class>> {
        let before = self.rest;
        let letter = self.next().ok_or(ENDS_EARLY)?;
        let mut is_negated = letter.is_ascii_uppercase();
        let name = match letter {
            'd' | 'D' => "digit",
            's' | 'S' => "space",
            'w' | 'W' => "word",
            'p' | 'P' if self.take("{") => {
                is_negated ^= self.take("^");
                self.until("}").ok_or(Refusal::Invalid("unclosed name of a property"))?
            }
            _ => {
                self.rest = before;
                return Ok(None);
            }
        };
        Ok(Some(look_up(name)?.negated_if(is_negated)))
    }

    /// After a backslash.
    pub fn escaped_character(&mut self) -> Checked<char> {
        if let Some(byte) = self.byte()? {
            return self.character_from_bytes(byte);
        }
        Ok(match self.next().ok_or(ENDS_EARLY)? {
            'x' if self.take("{") => self.code_point(16)?,
            'o' if self.take("{") => self.code_point(8)?,
            'c' => match self.next().ok_or(ENDS_EARLY)? {
                '?' => '\x7f',
                '\\' => return Err(Refusal::Unsupported("an escape after `\\c`")),
                letter => char::from(letter as u8 & 0x9f),
            },
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        })
    }

    fn code_point(&mut self, radix: u32) -> Checked<char> {
        let code = u32::from_str_radix(self.digits(radix, 11), radix).ok();
        code.and_then(char::from_u32).filter(|_| self.take("}")).ok_or(BAD_CODE)
    }

    /// `\xC3` and `\303` are bytes of UTF-8, not characters.
    fn byte(&mut self) -> Checked<Option<u8>> {
        let (digits, radix) = match self.rest.as_bytes() {
            [b'0'..=b'7', ..] => (self.digits(8, 3), 8),
            [b'x', next, ..] if *next != b'{' => {
                self.next();
                (self.digits(16, 2), 16)
            }
            _ => return Ok(None),
        };
        if digits.is_empty() { Ok(Some(0)) } else { u8::from_str_radix(digits, radix).map(Some).map_err(|_| BAD_CODE) }
    }

    fn character_from_bytes(&mut self, first: u8) -> Checked<char> {
        let mut bytes = vec![first];
        for _ in 1..first.leading_ones() {
            let next = if self.take("\\") { self.byte()? } else { None };
            bytes.push(next.ok_or(BAD_CODE)?);
        }
        str::from_utf8(&bytes).ok().and_then(|text| text.chars().next()).ok_or(BAD_CODE)
    }
}
