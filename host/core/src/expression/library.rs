//! The names of the functions that an expression can call.

use std::sync::{Arc, LazyLock};

use super::builtins::{self, Builtin};
use super::term::{Generator, Term};
use super::{CompileError, syntax};
use crate::diagnostic::nearest;

/// A name, and the number of arguments.
pub type Signature<'s> = (&'s str, usize);

pub const NO_MACHINE: &str = "an expression sees only its input and its variables";

/// The functions of jq that read, write, describe or end the process.
const WITHHELD: &[&str] = &[
    "builtins",
    "debug",
    "env",
    "get_jq_origin",
    "get_prog_origin",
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

const GENERATORS: &[(Signature, Generator)] = &[
    (("combinations", 0), Generator::Combinations),
    (("empty", 0), Generator::Empty),
    (("first", 1), Generator::First),
    (("getpath", 1), Generator::GetPath),
    (("last", 1), Generator::Last),
    (("limit", 2), Generator::Limit),
    (("path", 1), Generator::Path),
    (("range", 2), Generator::Range),
    (("range", 3), Generator::RangeBy),
    (("recurse", 0), Generator::Descendants),
    (("recurse", 1), Generator::Recurse),
    (("repeat", 1), Generator::Repeat),
    (("skip", 2), Generator::Skip),
    (("tostream", 0), Generator::ToStream),
    (("until", 2), Generator::Until),
    (("walk", 1), Generator::Walk),
    (("while", 2), Generator::While),
];

#[derive(Clone)]
pub enum Function {
    Builtin(&'static Builtin),
    Generator(Generator),
    Defined(Arc<Term>),
}

pub type Functions<'s> = foldhash::HashMap<Signature<'s>, Function>;

static LIBRARY: LazyLock<Functions> = LazyLock::new(|| {
    let mut functions = Functions::default();
    functions.extend(builtins::all().map(|builtin| ((builtin.name, builtin.arity), Function::Builtin(builtin))));
    functions.extend(GENERATORS.iter().map(|(signature, generator)| (*signature, Function::Generator(*generator))));
    let defined = syntax::library(include_str!("library.jq"), &functions).expect("the library is valid");
    functions.extend(defined.into_iter().map(|(signature, body)| (signature, Function::Defined(body))));
    functions.retain(|(name, _), _| !name.starts_with('_'));
    functions
});

pub fn functions() -> &'static Functions<'static> {
    &LIBRARY
}

pub fn signatures() -> impl Iterator<Item = Signature<'static>> {
    LIBRARY.keys().copied()
}

/// The error for a call of something that is neither here nor among the `local` functions.
pub fn unknown<'s>((name, arity): Signature, local: impl Iterator<Item = Signature<'s>>, at: usize) -> CompileError {
    if WITHHELD.contains(&name) {
        return CompileError::new(at, format!("`{name}` is not available")).help(NO_MACHINE);
    }
    if name == "have_decnum" {
        let help = "integers are exact to 64 bits, and a number does not keep its spelling";
        return CompileError::new(at, "`have_decnum` is not available, since neither answer would hold").help(help);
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
