//! Checks the names and the depth of a term, and reshapes the parts that jaq would run differently from jq.

use std::mem;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern, Term};
use jaq_core::path::Part;

use super::builtins::inserted::{BY_PATH, COUNTED, DESCENDANTS, SHORT_PATH, TOLL};
use super::library::{self, Signature};
use super::reshape::{balance, hides_its_count, is_plain_path, passes_outputs_on};
use super::{CompileError, syntax};
use crate::diagnostic::{listed, nearest};

/// Terms within terms. Each stage of a pipeline and each operator of a chain counts, and so does the body of a
/// function where it is called.
const TERM_DEPTH: usize = 100;
/// The levels from one [`TOLL`] to the next.
const TOLL_DISTANCE: usize = 8;

type Checked = Result<(), CompileError>;

/// What a term takes from outside.
#[derive(Default)]
pub struct Uses<'s> {
    /// With `$`.
    pub variables: Vec<&'s str>,
    pub functions: Vec<Signature<'s>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Binding<'s> {
    Variable(&'s str),
    /// The parameter `$name`, which can also be called as `name`.
    Parameter(&'s str),
    Label(&'s str),
    /// With the depth of its body.
    Function(Signature<'s>, usize),
    /// A function, seen from its own body.
    Enclosing(Signature<'s>),
}

/// Where the current term stands.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    /// It may be run for its paths.
    in_path: bool,
    /// It is part of the update of a `reduce` or `foreach`.
    in_fold: bool,
    /// The depth of the nearest toll above it. `None` in a function, whose callers are not known.
    last_toll: Option<usize>,
}

#[derive(Default)]
struct Resolver<'s, 'v> {
    source: &'s str,
    in_scope: &'v [&'v str],
    /// The library may recurse, and means jaq's own updates.
    in_library: bool,
    around: Surroundings,
    deepest: usize,
    bindings: Vec<Binding<'s>>,
    /// The offset of the latest name or literal, as the place for errors.
    place: usize,
    uses: Uses<'s>,
}

pub fn expression<'s>(term: &mut Term<&'s str>, source: &'s str, in_scope: &[&str]) -> Result<Uses<'s>, CompileError> {
    let around = Surroundings { last_toll: Some(0), ..Surroundings::default() };
    let mut resolver = Resolver { source, in_scope, around, ..Resolver::default() };
    resolver.term(term, 0).map(|()| resolver.uses)
}

/// The functions that a definition of the library calls.
pub fn library_calls(definition: &mut Def) -> Vec<Signature<'static>> {
    let mut resolver = Resolver { in_library: true, ..Resolver::default() };
    resolver.definition(definition, 0).expect("the library is valid");
    resolver.uses.functions
}

impl<'s> Resolver<'s, '_> {
    fn reach(&mut self, token: &str) {
        self.place = syntax::offset(self.source, token).unwrap_or(self.place);
    }

    fn error(&self, message: String) -> CompileError {
        CompileError::new(self.place, message)
    }

    fn deeper(&mut self, depth: usize, levels: usize) -> Result<usize, CompileError> {
        self.deepest = self.deepest.max(depth + levels);
        Some(depth + levels).filter(|depth| *depth <= TERM_DEPTH).ok_or_else(|| syntax::too_deep(self.place))
    }

    fn term(&mut self, term: &mut Term<&'s str>, depth: usize) -> Checked {
        let depth = self.deeper(depth, 1)?;
        if !self.in_library {
            balance(term);
            self.call_to_parameter(term);
        }
        let (outer, around) = (self.bindings.len(), self.around);
        let toll = passes_outputs_on(term) && around.last_toll.is_none_or(|last| depth >= last + TOLL_DISTANCE);
        if toll {
            self.around.last_toll = Some(depth);
        }
        let checked = match term {
            Term::Recurse if !self.in_library => {
                *term = self.call(DESCENDANTS, Vec::new());
                Ok(())
            }
            Term::Id | Term::Recurse | Term::Arr(None) => Ok(()),
            Term::Num(digits) => {
                self.reach(digits);
                Ok(())
            }
            Term::Str(format, parts) => self.string(*format, parts, depth),
            Term::Arr(Some(inner)) | Term::Neg(inner) => self.term(inner, depth),
            Term::Obj(members) => self.object(members, depth),
            Term::BinOp(left, operator, right) => self.operation(left, operator, right, depth),
            Term::Label(name, body) => {
                self.bindings.push(Binding::Label(name));
                self.term(body, depth)
            }
            Term::Break(name) => self.label(name),
            Term::Fold(keyword, source, pattern, arguments) => self.fold(keyword, source, pattern, arguments, depth),
            Term::TryCatch(body, handler) => self.terms([&mut **body].into_iter().chain(handler.as_deref_mut()), depth),
            Term::IfThenElse(branches, otherwise) => {
                let depth = depth + branches.len() - 1;
                let branches = branches.iter_mut().flat_map(|(condition, then)| [condition, then]);
                self.terms(branches.chain(otherwise.as_deref_mut()), depth)
            }
            Term::Def(definitions, body) => {
                definitions.iter_mut().try_for_each(|definition| self.definition(definition, depth))?;
                self.term(body, depth)
            }
            Term::Call(name, arguments) => {
                let body = self.function((name, arguments.len()))?;
                self.around.in_path |= body.is_some() || matches!(*name, "path" | "del" | "pick");
                let depth = self.deeper(depth, body.unwrap_or(0) + arguments.len())?;
                self.terms(arguments, depth)
            }
            Term::Var(name) => self.variable(name),
            Term::Path(head, path) => {
                self.term(head, depth)?;
                let depth = self.deeper(depth, path.0.len())?;
                let keys = path.0.iter_mut().flat_map(|(part, _)| match part {
                    Part::Index(key) => [Some(key), None],
                    Part::Range(start, end) => [start.as_mut(), end.as_mut()],
                });
                self.terms(keys.flatten(), depth)
            }
        };
        self.bindings.truncate(outer);
        self.around = around;
        if !self.in_library {
            self.guard(term, toll);
        }
        checked
    }

    fn guard(&mut self, term: &mut Term<&'s str>, toll: bool) {
        if self.around.in_fold && hides_its_count(term) {
            *term = self.call(COUNTED, vec![mem::take(term)]);
        }
        if self.around.in_path && matches!(term, Term::Path(..)) {
            *term = Term::BinOp(mem::take(term).into(), BinaryOp::Pipe(None), self.call(SHORT_PATH, Vec::new()).into());
        }
        if toll {
            *term = self.call(TOLL, vec![mem::take(term)]);
        }
    }

    /// jaq knows the parameter `$name` only as a variable.
    fn call_to_parameter(&self, term: &mut Term<&'s str>) {
        let Term::Call(name, arguments) = term else { return };
        let nearest = self.bindings.iter().rfind(|binding| match binding {
            Binding::Parameter(parameter) => arguments.is_empty() && parameter[1..] == **name,
            Binding::Function(signature, _) | Binding::Enclosing(signature) => *signature == (*name, 0),
            _ => false,
        });
        if let Some(Binding::Parameter(parameter)) = nearest {
            *term = Term::Var(parameter);
        }
    }

    /// A call of an internal function.
    fn call(&mut self, name: &'static str, arguments: Vec<Term<&'s str>>) -> Term<&'s str> {
        self.uses.functions.push((name, arguments.len()));
        Term::Call(name, arguments)
    }

    fn terms<'t>(&mut self, terms: impl IntoIterator<Item = &'t mut Term<&'s str>>, depth: usize) -> Checked
    where
        's: 't,
    {
        terms.into_iter().try_for_each(|term| self.term(term, depth))
    }

    fn string(
        &mut self,
        format: Option<&'s str>,
        parts: &mut [StrPart<&'s str, Term<&'s str>>],
        depth: usize,
    ) -> Checked {
        let format = format.map_or(Ok(None), |format| self.function((format, 0)))?;
        let depth = depth + parts.len() + format.unwrap_or(0);
        parts.iter_mut().try_for_each(|part| match part {
            StrPart::Str(text) => {
                self.reach(text);
                Ok(())
            }
            StrPart::Char(_) => Ok(()),
            StrPart::Term(term) => self.term(term, depth),
        })
    }

    fn object(&mut self, members: &mut [(Term<&'s str>, Option<Term<&'s str>>)], depth: usize) -> Checked {
        let depth = depth + members.len().saturating_sub(1);
        self.terms(members.iter_mut().flat_map(|(key, value)| [Some(key), value.as_mut()]).flatten(), depth)
    }

    fn operation(
        &mut self,
        left: &mut Term<&'s str>,
        operator: &mut BinaryOp<&'s str>,
        right: &mut Term<&'s str>,
        depth: usize,
    ) -> Checked {
        if matches!(operator, BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt) {
            self.around.in_path = !self.in_library && !is_plain_path(left);
            self.term(left, depth)?;
            if mem::take(&mut self.around.in_path) {
                *left = self.call(BY_PATH, vec![mem::take(left)]);
            }
        } else {
            self.term(left, depth)?;
        }
        let depth = if let BinaryOp::Pipe(Some(pattern)) = operator { self.bind(pattern, depth)? } else { depth };
        self.term(right, depth)
    }

    fn fold(
        &mut self,
        keyword: &str,
        source: &mut Term<&'s str>,
        pattern: &mut Pattern<&'s str>,
        arguments: &mut [Term<&'s str>],
        depth: usize,
    ) -> Checked {
        self.reach(keyword);
        if !matches!((keyword, arguments.len()), (_, 2) | ("foreach", 3)) {
            let help = format!("write `{keyword} .[] as $item (start; update)`");
            return Err(self.error(format!("`{keyword}` needs a start and an update")).help(help));
        }
        self.term(source, depth)?;
        self.term(&mut arguments[0], depth)?;
        let depth = self.bind(pattern, depth)?;
        self.around.in_fold = true;
        self.terms(&mut arguments[1..], depth)
    }

    /// Brings the variables of a pattern into scope, and gives the depth of what follows.
    fn bind(&mut self, pattern: &mut Pattern<&'s str>, mut depth: usize) -> Result<usize, CompileError> {
        let (mut pending, mut variables) = (vec![pattern], Vec::new());
        while let Some(pattern) = pending.pop() {
            match pattern {
                Pattern::Var(name) => variables.push(Binding::Variable(name)),
                Pattern::Arr(items) => pending.extend(items),
                Pattern::Obj(members) => {
                    for (key, pattern) in members {
                        self.term(key, depth)?;
                        pending.push(pattern);
                    }
                }
            }
            depth = self.deeper(depth, usize::from(!pending.is_empty()))?;
        }
        self.bindings.extend(variables);
        Ok(depth)
    }

    fn definition(&mut self, definition: &mut Def<&'s str>, depth: usize) -> Checked {
        let (outer, signature) = (self.bindings.len(), (definition.name, definition.args.len()));
        self.reach(definition.name);
        let depth = self.deeper(depth, definition.args.len())?;
        self.bindings.extend(definition.args.iter().map(|&parameter| {
            if parameter.starts_with('$') { Binding::Variable(parameter) } else { Binding::Function((parameter, 0), 0) }
        }));
        let by_value = definition.args.iter().filter(|parameter| parameter.starts_with('$'));
        self.bindings.extend(by_value.map(|&parameter| Binding::Parameter(parameter)));
        // As in jaq, the function hides a parameter of the same name.
        self.bindings.push(Binding::Enclosing(signature));
        let around = mem::replace(&mut self.around, Surroundings { in_path: true, in_fold: false, last_toll: None });
        let deepest = mem::replace(&mut self.deepest, depth);
        self.term(&mut definition.body, depth)?;
        self.around = around;
        self.bindings.truncate(outer);
        self.bindings.push(Binding::Function(signature, self.deepest - depth));
        self.deepest = deepest;
        Ok(())
    }

    fn label(&mut self, name: &'s str) -> Checked {
        self.reach(name);
        if self.bindings.contains(&Binding::Label(name)) {
            return Ok(());
        }
        Err(self.error(format!("there is no `label {name}` around this `break`")))
    }

    fn variable(&mut self, name: &'s str) -> Checked {
        self.reach(name);
        if self.bindings.contains(&Binding::Variable(name)) || self.uses.variables.contains(&name) {
            return Ok(());
        }
        if self.in_scope.contains(&&name[1..]) {
            self.uses.variables.push(name);
            return Ok(());
        }
        let local = self.bindings.iter().filter_map(|binding| match binding {
            Binding::Variable(name) => Some(&name[1..]),
            _ => None,
        });
        let known = || self.in_scope.iter().copied().chain(local.clone());
        let help = match (name, nearest(&name[1..], known())) {
            ("$secrets", _) => "`$secrets` may stand only in an HTTP call's authentication and headers".into(),
            ("$ENV", _) => library::NO_MACHINE.into(),
            (_, Some(near)) => format!("did you mean `${near}`?"),
            (_, None) => format!("in scope here: {}", listed(known().map(|name| format!("${name}")))),
        };
        Err(self.error(format!("there is no variable `{name}` here")).help(help))
    }

    /// The depth of the function's body, if the expression defines it.
    fn function(&mut self, signature: Signature<'s>) -> Result<Option<usize>, CompileError> {
        let name = signature.0;
        self.reach(name);
        let is_it = |binding: &&Binding| matches!(binding, Binding::Function(known, _) | Binding::Enclosing(known) if *known == signature);
        match self.bindings.iter().rfind(is_it) {
            Some(Binding::Enclosing(_)) if !self.in_library => Err(self
                .error(format!("`{name}` calls itself, and an expression may not recurse"))
                .help("use `reduce`, `recurse`, `walk`, `while` or `until`")),
            Some(Binding::Function(_, body)) => Ok(Some(*body)),
            Some(_) => Ok(None),
            None if self.in_library || library::offers(signature) => {
                if !self.uses.functions.contains(&signature) {
                    self.uses.functions.push(signature);
                }
                Ok(None)
            }
            None => {
                let local = self.bindings.iter().filter_map(|binding| match binding {
                    Binding::Function(signature, _) => Some(*signature),
                    _ => None,
                });
                Err(library::unknown(signature, local, self.place))
            }
        }
    }
}
