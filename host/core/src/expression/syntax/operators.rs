//! Pipes, commas, `as` and the binary operators.

use std::cmp::Ordering;

use super::tokens::Kind;
use super::{Parsed, Parser};
use crate::Value;
use crate::expression::fault::Outcome;
use crate::expression::term::{Access, Assignment, Bind, Form, Operator, Term};
use crate::expression::{arithmetic, order};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Alternative,
    Assignment,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Term,
}

enum Infix {
    Logic(fn(Box<[Term; 2]>) -> Form),
    Operation(Operator),
    Assignment(Option<Operator>),
}

/// In the value of an object's member, a comma ends the pipeline.
#[derive(Clone, Copy, PartialEq)]
enum Commas {
    Join,
    End,
}

impl Level {
    /// The loosest operator that may stand on the right of one of this level.
    fn of_right_side(self) -> Self {
        match self {
            Self::Alternative | Self::Assignment => Self::Assignment,
            Self::Or => Self::And,
            Self::And => Self::Comparison,
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Term => Self::Term,
        }
    }
}

fn infix(symbol: &str) -> Option<(Level, Infix)> {
    let assignment = |operator: Operator| (Level::Assignment, Infix::Assignment(Some(operator)));
    let comparison = |operator: Operator| (Level::Comparison, Infix::Operation(operator));
    Some(match symbol {
        "//" => (Level::Alternative, Infix::Logic(Form::Alternative)),
        "|=" => (Level::Assignment, Infix::Assignment(None)),
        "=" => assignment(|_, new| Ok(new)),
        "+=" => assignment(arithmetic::add),
        "-=" => assignment(arithmetic::subtract),
        "*=" => assignment(arithmetic::multiply),
        "/=" => assignment(arithmetic::divide),
        "%=" => assignment(arithmetic::remainder),
        "//=" => assignment(|old, new| Ok(if order::truthy(&old) { old } else { new })),
        "or" => (Level::Or, Infix::Logic(Form::Or)),
        "and" => (Level::And, Infix::Logic(Form::And)),
        "==" => comparison(|left, right| Ok(order::equal(&left, &right)?.into())),
        "!=" => comparison(|left, right| Ok((!order::equal(&left, &right)?).into())),
        "<" => comparison(|left, right| ordered(left, right, Ordering::is_lt)),
        "<=" => comparison(|left, right| ordered(left, right, Ordering::is_le)),
        ">" => comparison(|left, right| ordered(left, right, Ordering::is_gt)),
        ">=" => comparison(|left, right| ordered(left, right, Ordering::is_ge)),
        "+" => (Level::Sum, Infix::Operation(arithmetic::add)),
        "-" => (Level::Sum, Infix::Operation(arithmetic::subtract)),
        "*" => (Level::Product, Infix::Operation(arithmetic::multiply)),
        "/" => (Level::Product, Infix::Operation(arithmetic::divide)),
        "%" => (Level::Product, Infix::Operation(arithmetic::remainder)),
        _ => return None,
    })
}

fn ordered(left: Value, right: Value, holds: fn(Ordering) -> bool) -> Outcome {
    Ok(holds(order::compare(&left, &right)?).into())
}

impl Parser<'_, '_> {
    pub(super) fn pipeline(&mut self) -> Parsed {
        self.stages(Commas::Join)
    }

    pub(super) fn member_value(&mut self) -> Parsed {
        self.stages(Commas::End)
    }

    /// Terms and binary operators, up to a pipe, a comma or `as`.
    pub(super) fn operation(&mut self) -> Parsed {
        self.operation_from(Level::Alternative)
    }

    fn stages(&mut self, commas: Commas) -> Parsed {
        let mut items = vec![self.item(commas)?];
        while commas == Commas::Join && self.take(",") {
            items.push(self.item(commas)?);
        }
        let first = if items.len() == 1 { items.remove(0) } else { self.build(Form::Comma(items))? };
        if !self.take("|") {
            return Ok(first);
        }
        let rest = self.nested(|parser| parser.stages(commas))?;
        self.build(Form::Pipe(Box::new([first, rest])))
    }

    fn item(&mut self, commas: Commas) -> Parsed {
        let source = self.operation()?;
        if self.take("as") { self.binding(source, commas) } else { Ok(source) }
    }

    fn binding(&mut self, source: Term, commas: Commas) -> Parsed {
        let (pattern, variables) = self.patterns()?;
        self.expect("|")?;
        let outside = self.names.open_frame(variables);
        let body = self.nested(|parser| parser.stages(commas))?;
        self.names.restore(outside);
        self.build(Form::Bind(Box::new(Bind { source, pattern, body })))
    }

    fn next_infix(&self) -> Option<(Level, Infix)> {
        let token = self.peek();
        infix(token.text).filter(|_| token.kind != Kind::Text)
    }

    fn operation_from(&mut self, loosest: Level) -> Parsed {
        let mut left = self.term()?;
        while let Some((level, infix)) = self.next_infix().filter(|(level, _)| *level >= loosest) {
            self.advance();
            let right = self.nested(|parser| parser.operation_from(level.of_right_side()))?;
            if level == Level::Comparison && self.next_infix().is_some_and(|(next, _)| next == level) {
                return Err(self.expected("`and` or `or` between two comparisons"));
            }
            left = self.build(infix.join(left, right))?;
        }
        Ok(left)
    }
}

impl Infix {
    fn join(self, left: Term, right: Term) -> Form {
        match self {
            Self::Logic(form) => form(Box::new([left, right])),
            Self::Operation(operator) => Form::Operation(operator, Box::new([left, right])),
            Self::Assignment(operator) => {
                Form::Assignment(Box::new(Assignment { route: route(&left), target: left, operator, right }))
            }
        }
    }
}

/// See [`Assignment::route`]. The places that such a target names cannot overlap, so one pass changes them all.
fn route(target: &Term) -> Option<Vec<Vec<Value>>> {
    /// Following a route takes stack for each step.
    const STEPS: usize = 16;
    let Form::Path(path) = &target.form else { return None };
    if !matches!(path.head.form, Form::Identity) || path.steps.len() > STEPS {
        return None;
    }
    let mut runs = vec![Vec::new()];
    for step in &path.steps {
        match &step.access {
            _ if step.is_optional => return None,
            Access::Each => runs.push(Vec::new()),
            Access::Key(key) if key.as_str().is_some() || key.as_integer().is_some() => {
                runs.last_mut()?.push(key.clone())
            }
            Access::Key(_) | Access::ComputedKey(_) => return None,
        }
    }
    Some(runs)
}
