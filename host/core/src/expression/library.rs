//! The functions that an expression can call. The library is parsed once, and an expression links only what it uses.

use std::collections::HashMap;
use std::sync::LazyLock;

use jaq_core::Bind;
use jaq_core::load::parse::Def;
use jaq_core::native::Fun;

use super::builtins::{self, Builtin};
use super::program::Jq;
use super::{CompileError, resolve};
use crate::diagnostic::nearest;

/// A name, and the number of arguments.
pub type Signature<'s> = (&'s str, usize);

pub const NO_MACHINE: &str = "an expression sees only its input and its variables";

/// The functions of jaq that behave as jq's do.
const FROM_JAQ: &[&str] = &[
    "all",
    "any",
    "first",
    "isempty",
    "last",
    "limit",
    "map",
    "map_values",
    "nth",
    "path",
    "paths",
    "path_value",
    "range",
    "recurse",
    "repeat",
    "select",
    "skip",
    "until",
    "walk",
    "while",
];

/// The functions of jq that read, write or end the process.
const WITHHELD: &[&str] = &[
    "debug",
    "env",
    "get_search_list",
    "halt",
    "halt_error",
    "input",
    "input_filename",
    "input_line_number",
    "inputs",
    "localtime",
    "modulemeta",
    "stderr",
    "strflocaltime",
];

enum Entry {
    Defined { definition: Def, calls: Vec<Signature<'static>> },
    Builtin(&'static Builtin),
    JaqNative,
}

static LIBRARY: LazyLock<HashMap<Signature<'static>, Entry>> = LazyLock::new(|| {
    let ours = jaq_core::load::parse(include_str!("library.jq"), |parser| parser.defs()).expect("the library parses");
    let definitions = jaq_core::defs().filter(|definition| FROM_JAQ.contains(&definition.name)).chain(ours);
    let definitions = definitions.map(|mut definition| {
        let calls = resolve::library_calls(&mut definition);
        ((definition.name, definition.args.len()), Entry::Defined { definition, calls })
    });
    let jaq_natives = jaq_core::funs::<Jq>().filter(|(name, ..)| FROM_JAQ.contains(name));
    jaq_natives
        .map(|(name, parameters, _)| ((name, parameters.len()), Entry::JaqNative))
        .chain(definitions)
        .chain(builtins::all().map(|builtin| ((builtin.name, builtin.parameters.len()), Entry::Builtin(builtin))))
        .collect()
});

fn entry<'s>(signature: Signature<'s>) -> Option<&'s Entry> {
    let library: &HashMap<Signature<'s>, Entry> = &LIBRARY;
    library.get(&signature)
}

fn is_public(name: &str) -> bool {
    !name.starts_with('_') && name != "path_value"
}

pub fn offers(signature: Signature) -> bool {
    is_public(signature.0) && entry(signature).is_some()
}

pub fn signatures() -> impl Iterator<Item = Signature<'static>> {
    LIBRARY.keys().copied().filter(|(name, _)| is_public(name))
}

/// The error for a call of something that is neither here nor among the `local` functions.
pub fn unknown<'s>((name, arity): Signature, local: impl Iterator<Item = Signature<'s>>, at: usize) -> CompileError {
    if WITHHELD.contains(&name) {
        return CompileError::new(at, format!("`{name}` is not available")).help(NO_MACHINE);
    }
    let mut known: Vec<Signature> = local.collect();
    known.extend(signatures().map(|(name, arity)| (name as &str, arity)));
    known.sort_unstable();
    known.dedup();
    let arities: Vec<_> = known.iter().filter(|known| known.0 == name).map(|known| known.1.to_string()).collect();
    if !arities.is_empty() {
        let plural = if arities == ["1"] { "" } else { "s" };
        let message = format!("`{name}` takes {} argument{plural}, not {arity}", arities.join(" or "));
        return CompileError::new(at, message).help("arguments are separated by `;`");
    }
    let help = match nearest(name, known.iter().map(|known| known.0)) {
        Some(near) => Some(format!("did you mean `{near}`?")),
        None if arity == 0 && !name.starts_with('@') => {
            Some(format!("write `.{name}` for a member of the input, or `\"{name}\"` for text"))
        }
        None => None,
    };
    CompileError { message: format!("there is no function `{name}`"), offset: at, help }
}

/// All that is needed to call `wanted`, with each definition after those that it calls.
pub fn select<'s>(wanted: &[Signature<'s>]) -> (Vec<Def<&'s str>>, Vec<Fun<Jq>>) {
    fn visit<'s>(signature: Signature<'s>, needed: &mut Vec<Signature<'s>>) {
        if !needed.contains(&signature) {
            if let Some(Entry::Defined { calls, .. }) = entry(signature) {
                calls.iter().for_each(|call| visit(*call, needed));
            }
            needed.push(signature);
        }
    }
    let mut needed = Vec::new();
    wanted.iter().for_each(|signature| visit(*signature, &mut needed));

    let (mut definitions, mut natives) = (Vec::new(), Vec::new());
    for signature in needed {
        match entry(signature) {
            Some(Entry::Defined { definition, .. }) => definitions.push(definition.clone()),
            Some(Entry::Builtin(builtin)) => {
                let parameters: Box<[Bind]> = builtin.parameters.into();
                natives.push((builtin.name, parameters, (builtin.native)()));
            }
            Some(Entry::JaqNative) => {
                natives.extend(jaq_core::funs().find(|(name, parameters, _)| (*name, parameters.len()) == signature));
            }
            None => {}
        }
    }
    (definitions, natives)
}
