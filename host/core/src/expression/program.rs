//! Runs a term in jaq, under the meter.
//!
//! jaq has no hook for a budget, but before each step it asks its context for the table of terms. `lut`
//! charges for the step there. Once the meter has stopped, it answers with a table in which every term yields
//! nothing, so all loops and handlers end, and there is no error for `try` to catch.

use std::iter;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use jaq_core::data::HasLut;
use jaq_core::load::parse::{Def, Term};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::native::Fun;
use jaq_core::{Compiler, Ctx, DataT, Filter, Lut, Native, Vars};

use super::builtins::regex::Patterns;
use super::meter::{self, Limit, PENDING_BRANCHES};
use super::operand::Operand;
use super::resolve::Uses;
use super::{CompileError, Scope, arithmetic, fault, library};
use crate::{Time, Value};

/// The fuel for one term.
const STEP: usize = 2;
/// Half of a thread's usual stack. Nesting is checked when a term is compiled, but not within the library.
const STACK_BYTES: usize = 1 << 20;

/// Names our types to jaq.
pub struct Jq;

impl DataT for Jq {
    type V<'a> = Operand;
    type Data<'a> = Rc<Machine<'a>>;
}

/// The state of one evaluation. Every branch that waits for its turn holds a reference.
pub struct Machine<'a> {
    program: &'a Program,
    stack_base: usize,
    pub now: Time,
    pub patterns: Patterns,
}

fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

impl<'a> HasLut<'a, Jq> for Rc<Machine<'a>> {
    fn lut(&self) -> &'a Lut<Jq> {
        if stack_position().abs_diff(self.stack_base) > STACK_BYTES {
            meter::stop(Limit::Stack);
        }
        if Rc::strong_count(self) > PENDING_BRANCHES {
            meter::stop(Limit::Branches);
        }
        match meter::spend(STEP) {
            Ok(()) => &self.program.filter.lut,
            Err(_) => &self.program.stopped().lut,
        }
    }
}

pub struct Program {
    filter: Filter<Jq>,
    natives: usize,
    reads_clock: bool,
    stopped: OnceLock<Filter<Jq>>,
}

/// jaq loads a main program only from text, so ours is the last definition, and the text calls it.
fn link<'s>(
    definitions: impl IntoIterator<Item = Def<&'s str>>,
    main: Term<&'s str>,
    natives: Vec<Fun<Jq>>,
    variables: &[&'s str],
) -> Option<Filter<Jq>> {
    let arena = Arena::default();
    let mut definitions: Vec<Def<&str>> = definitions.into_iter().collect();
    definitions.push(Def { name: "main", args: Vec::new(), body: main });
    let modules = Loader::new(definitions).load(&arena, File { code: "main", path: () }).ok()?;
    let natives = natives.into_iter().map(|(name, arguments, native)| (name as &str, arguments, native));
    Compiler::default().with_funs(natives).with_global_vars(variables.iter().copied()).compile(modules).ok()
}

impl Program {
    pub fn compile<'s>(term: Term<&'s str>, uses: &Uses<'s>) -> Result<Self, CompileError> {
        let (definitions, natives) = library::select(&uses.functions);
        let (count, reads_clock) = (natives.len(), natives.iter().any(|(name, ..)| *name == "now"));
        let filter = link(definitions, term, natives, &uses.variables)
            .ok_or_else(|| CompileError::new(0, "the expression uses a name that is not defined"))?;
        Ok(Self { filter, natives: count, reads_clock, stopped: OnceLock::new() })
    }

    /// A table at least as long as the real one, in which every term and native function yields nothing.
    #[cold]
    fn stopped(&self) -> &Filter<Jq> {
        let with_terms = |terms: usize| {
            let call = || Term::Call("stop", Vec::new());
            let definitions = (0..terms).map(|_| Def { name: "term", args: Vec::new(), body: call() });
            let stop = || {
                Native::new(|_| Box::new(iter::empty()))
                    .with_paths(|_| Box::new(iter::empty()))
                    .with_update(|_, _| Box::new(iter::empty()))
            };
            let natives = (0..=self.natives).map(|_| ("stop", Box::default(), stop())).collect();
            link(definitions, call(), natives, &[]).expect("`stop` is defined")
        };
        // The call of `main` is the last term of a table.
        self.stopped.get_or_init(|| {
            let mut tables = (6..).map(|power| with_terms(1 << power));
            tables.find(|table| table.id >= self.filter.id).expect("the tables grow without end")
        })
    }

    pub fn run(&self, input: &Value, variables: &[Arc<str>], scope: &dyn Scope) -> Result<Value, String> {
        // The scope may evaluate expressions itself, so it is asked before the meter starts.
        let variables: Vec<_> = variables.iter().map(|name| Operand(scope.variable(name))).collect();
        let now = if self.reads_clock { scope.now() } else { Time::UNIX_EPOCH };
        let machine = Machine { program: self, stack_base: stack_position(), now, patterns: Patterns::default() };

        meter::start();
        let depth = variables.iter().map(|variable| variable.0.depth()).fold(input.depth(), usize::max);
        meter::check_depth(depth).map_err(|limit| limit.to_string())?;
        let context = Ctx::<Jq>::new(Rc::new(machine), Vars::new(variables));
        let mut outputs = self.filter.id.run((context, Operand(input.clone())));
        let mut next = || outputs.next().transpose().map(|output| output.map(|output| output.0));
        let outcome = next().and_then(|first| Ok((next()?, first)));
        meter::check().map_err(|limit| limit.to_string())?;

        // What is left to do is bounded by the size of the result.
        meter::start();
        let result = match outcome {
            Ok((None, result)) => result.unwrap_or_default(),
            Ok((Some(_), _)) => return Err("the expression has several results; `[...]` collects them".into()),
            Err(error) => return Err(error.get_err().map_or_else(|_| "`break` left its label".into(), fault::report)),
        };
        let within_limits = |result: &Value| result.within_limits().map_err(|excess| format!("the result {excess}"));
        within_limits(&result)?;
        let result = arithmetic::regular(&result).map_err(|limit| limit.to_string())?;
        within_limits(&result).map(|()| result)
    }
}
