//! Checks the names and the depth of a term, and reshapes the parts that jaq would run differently from jq.

use std::mem;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern, Term};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part};

use super::builtins::paths::{BY_PATH, SHORT_PATH};
use super::library::{self, Signature};
use super::{CompileError, syntax};
use crate::diagnostic::{listed, nearest};

/// Terms within terms. Each stage of a pipeline and each operator of a chain counts.
const TERM_DEPTH: usize = 100;
/// jaq nests the members of an object and the pieces of a string. More than this many are split into a tree.
const RUN: usize = 4;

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
    Function(Signature<'s>),
    /// A function, seen from its own body.
    Enclosing(Signature<'s>),
}

#[derive(Default)]
struct Resolver<'s, 'v> {
    source: &'s str,
    in_scope: &'v [&'v str],
    /// The library may recurse, and means jaq's own updates.
    in_library: bool,
    /// Whether the current term may be run for its paths.
    in_path: bool,
    bindings: Vec<Binding<'s>>,
    /// The offset of the latest name or literal, as the place for errors.
    place: usize,
    uses: Uses<'s>,
}

pub fn expression<'s>(term: &mut Term<&'s str>, source: &'s str, in_scope: &[&str]) -> Result<Uses<'s>, CompileError> {
    let mut resolver = Resolver { source, in_scope, ..Resolver::default() };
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

    fn deeper(&self, depth: usize, levels: usize) -> Result<usize, CompileError> {
        Some(depth + levels).filter(|depth| *depth <= TERM_DEPTH).ok_or_else(|| syntax::too_deep(self.place))
    }

    fn term(&mut self, term: &mut Term<&'s str>, depth: usize) -> Checked {
        let depth = self.deeper(depth, 1)?;
        if !self.in_library {
            balance(term);
            self.call_to_parameter(term);
        }
        let (outer, in_path) = (self.bindings.len(), self.in_path);
        let checked = match term {
            Term::Id | Term::Recurse | Term::Arr(None) => Ok(()),
            Term::Num(digits) => Ok(self.reach(digits)),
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
                self.function((name, arguments.len()))?;
                let local = self.bindings.contains(&Binding::Function((name, arguments.len())));
                self.in_path |= local || matches!(*name, "path" | "del" | "pick");
                let depth = depth + arguments.len();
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
        self.in_path = in_path;
        if in_path && !self.in_library && matches!(term, Term::Path(..)) {
            *term = Term::BinOp(mem::take(term).into(), BinaryOp::Pipe(None), self.call(SHORT_PATH, Vec::new()).into());
        }
        checked
    }

    /// jaq knows the parameter `$name` only as a variable.
    fn call_to_parameter(&self, term: &mut Term<&'s str>) {
        let Term::Call(name, arguments) = term else { return };
        let nearest = self.bindings.iter().rfind(|binding| match binding {
            Binding::Parameter(parameter) => arguments.is_empty() && parameter[1..] == **name,
            Binding::Function(signature) | Binding::Enclosing(signature) => *signature == (*name, 0),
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
        format.map_or(Ok(()), |format| self.function((format, 0)))?;
        let depth = depth + parts.len();
        parts.iter_mut().try_for_each(|part| match part {
            StrPart::Str(text) => Ok(self.reach(text)),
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
            self.in_path = !self.in_library && !is_plain_path(left);
            self.term(left, depth)?;
            if mem::take(&mut self.in_path) {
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
            if parameter.starts_with('$') { Binding::Variable(parameter) } else { Binding::Function((parameter, 0)) }
        }));
        let by_value = definition.args.iter().filter(|parameter| parameter.starts_with('$'));
        self.bindings.extend(by_value.map(|&parameter| Binding::Parameter(parameter)));
        // As in jaq, the function hides a parameter of the same name.
        self.bindings.push(Binding::Enclosing(signature));
        let in_path = mem::replace(&mut self.in_path, true);
        self.term(&mut definition.body, depth)?;
        self.in_path = in_path;
        self.bindings.truncate(outer);
        self.bindings.push(Binding::Function(signature));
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

    fn function(&mut self, signature: Signature<'s>) -> Checked {
        let name = signature.0;
        self.reach(name);
        let candidates = [Binding::Function(signature), Binding::Enclosing(signature)];
        match self.bindings.iter().rfind(|binding| candidates.contains(binding)) {
            Some(Binding::Enclosing(_)) if !self.in_library => Err(self
                .error(format!("`{name}` calls itself, and an expression may not recurse"))
                .help("use `reduce`, `recurse`, `walk`, `while` or `until`")),
            Some(_) => Ok(()),
            None if self.in_library || library::offers(signature) => {
                if !self.uses.functions.contains(&signature) {
                    self.uses.functions.push(signature);
                }
                Ok(())
            }
            None => {
                let local = self.bindings.iter().filter_map(|binding| match binding {
                    Binding::Function(signature) => Some(*signature),
                    _ => None,
                });
                Err(library::unknown(signature, local, self.place))
            }
        }
    }
}

/// Whether jaq's update of this target, which is the faster, is sure to agree with jq's.
fn is_plain_path(target: &Term<&str>) -> bool {
    matches!(target, Term::Path(head, path)
        if matches!(**head, Term::Id) && path.0.iter().all(|(_, opt)| matches!(opt, Opt::Essential)))
}

/// Turns a long list, object or string into a tree, so that its length does not count as depth.
fn balance(term: &mut Term<&str>) {
    let plus = BinaryOp::Math(Math::Add);
    match term {
        Term::Obj(members) if members.len() > RUN => {
            let back = Term::Obj(members.split_off(members.len() / 2));
            *term = Term::BinOp(mem::take(term).into(), plus, back.into());
        }
        Term::Str(format, parts) if parts.len() > RUN => {
            let back = Term::Str(*format, parts.split_off(parts.len() / 2));
            *term = Term::BinOp(mem::take(term).into(), plus, back.into());
        }
        Term::BinOp(_, BinaryOp::Comma, right) if !matches!(**right, Term::BinOp(_, BinaryOp::Comma, _)) => {
            let (mut items, mut rest) = (Vec::new(), mem::take(term));
            while let Term::BinOp(left, BinaryOp::Comma, right) = rest {
                items.push(*right);
                rest = *left;
            }
            items.push(rest);
            items.reverse();
            *term = comma_tree(&mut items);
        }
        _ => {}
    }
}

fn comma_tree<'s>(items: &mut [Term<&'s str>]) -> Term<&'s str> {
    if let [only] = items {
        return mem::take(only);
    }
    let (front, back) = items.split_at_mut(items.len() / 2);
    Term::BinOp(comma_tree(front).into(), BinaryOp::Comma, comma_tree(back).into())
}
