//! JSON to and from WIT values, for components that know nothing of windlass.

use std::fmt;

use itertools::Itertools;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};
use windlass_core::definition::Template;
use windlass_core::diagnostic::listed;
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Value};

/// Stands for an expression when `with` is checked. JSON has no such number.
const UNKNOWN: f64 = f64::NAN;

/// The parameters and result of a typed export.
#[derive(Clone)]
pub(crate) struct Signature {
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
}

/// Where and how a value does not fit.
struct Mismatch {
    /// Innermost first.
    path: Vec<String>,
    cause: String,
}

impl Mismatch {
    fn new(cause: String) -> Self {
        Self { path: Vec::new(), cause }
    }

    fn within(mut self, step: String) -> Self {
        self.path.push(step);
        self
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.iter().rev().join("").strip_prefix('.') {
            Some(path) => write!(f, "`{path}` {}", self.cause),
            None => write!(f, "the input {}", self.cause),
        }
    }
}

impl Signature {
    pub fn of(function: &ComponentFunc) -> Self {
        Self {
            parameters: function.params().map(|(name, kind)| (name.into(), kind)).collect(),
            result: function.results().next(),
        }
    }

    /// Why it cannot be called with JSON.
    pub fn unusable(&self) -> Option<String> {
        let mut pending: Vec<_> = self.parameters.iter().map(|(_, kind)| kind).chain(&self.result).cloned().collect();
        while let Some(kind) = pending.pop() {
            match kind {
                Type::List(list) => pending.push(list.ty()),
                Type::Option(option) => pending.push(option.ty()),
                Type::Record(record) => pending.extend(record.fields().map(|field| field.ty)),
                Type::Tuple(tuple) => pending.extend(tuple.types()),
                Type::Variant(variant) => pending.extend(variant.cases().filter_map(|case| case.ty)),
                Type::Result(result) => pending.extend(result.ok().into_iter().chain(result.err())),
                kind if spell(&kind) == "handle" => {
                    return Some("it takes or returns a resource, which cannot outlive a call".into());
                }
                _ => {}
            }
        }
        None
    }

    pub fn check(&self, with: &Template) -> Result<(), String> {
        fn known(template: &Template) -> Value {
            match template {
                Template::Literal(value) => value.clone(),
                Template::Expression(_) => Value::Float(UNKNOWN),
                Template::Array(items) => items.iter().map(known).collect(),
                Template::Object(members) => {
                    Value::object(members.iter().map(|(key, member)| (key.clone(), known(member))))
                }
            }
        }
        match with {
            Template::Expression(_) => Ok(()),
            _ => lower_fields(&self.parameters, &known(with), true).map(drop).map_err(|mismatch| mismatch.to_string()),
        }
    }

    /// Members that are no parameter are left out, since a task with no `with` passes all its input.
    pub fn arguments(&self, input: &Value) -> Result<Vec<Val>, Problem> {
        if self.parameters.is_empty() {
            return Ok(Vec::new());
        }
        let fields = lower_fields(&self.parameters, input, false)
            .map_err(|mismatch| Problem::new(ErrorKind::Validation, mismatch.to_string()))?;
        Ok(fields.into_iter().map(|(_, value)| value).collect())
    }

    /// Whether it returns a value when it succeeds.
    pub fn has_output(&self) -> bool {
        match &self.result {
            Some(Type::Result(result)) => result.ok().is_some(),
            result => result.is_some(),
        }
    }

    pub fn empty_results(&self) -> Vec<Val> {
        self.result.iter().map(|_| Val::Bool(false)).collect()
    }

    /// What a host function gets of a guest's arguments.
    pub fn input_of(&self, arguments: &[Val]) -> Value {
        Value::object(self.parameters.iter().zip(arguments).map(|((name, _), value)| (&**name, lift(value.clone()))))
    }

    /// What a guest gets of a host function's outcome. An error that its `result` cannot hold ends the guest's call.
    pub fn returned(&self, function: &str, outcome: Result<Value, Problem>) -> Result<Option<Val>, Problem> {
        let returned = match (&self.result, outcome) {
            (None, outcome) => return outcome.map(|_| None),
            (Some(Type::Result(result)), Ok(output)) => {
                lower_payload("ok", result.ok(), &output).map(|payload| Val::Result(Ok(payload)))
            }
            (Some(Type::Result(result)), Err(problem)) => {
                let forms = [problem.get("data").cloned(), Some(problem.detail().into()), Some(Value::Null)];
                let payload =
                    forms.into_iter().flatten().find_map(|form| lower_payload("err", result.err(), &form).ok());
                Ok(Val::Result(Err(payload.ok_or(problem)?)))
            }
            (Some(kind), outcome) => lower(kind, &outcome?),
        };
        returned.map(Some).map_err(|Mismatch { path, cause }| {
            let place = path.iter().rev().join("");
            Problem::new(ErrorKind::Defect, format!("the output{place} of host function `{function}` {cause}"))
        })
    }

    /// The error side of a `result` raises.
    pub fn output(result: Option<Val>) -> Result<Value, Problem> {
        match result {
            Some(Val::Result(Ok(value))) => Ok(lift_payload(value)),
            Some(Val::Result(Err(error))) => {
                let error = lift_payload(error);
                let problem =
                    Problem::new(ErrorKind::Runtime, error.as_str().map_or_else(|| error.to_json(), String::from));
                Err(if error.bytes() <= 16 << 10 && error.within_limits().is_ok() {
                    problem.with("data", error)
                } else {
                    problem
                })
            }
            value => Ok(value.map(lift).unwrap_or_default()),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.parameters.iter().map(|(name, kind)| format!("{name}: {}", spell(kind))).join(", "))?;
        self.result.iter().try_for_each(|result| write!(f, " -> {}", spell(result)))
    }
}

fn spell(kind: &Type) -> String {
    let or_blank = |kind: Option<Type>| kind.map_or("_".into(), |kind| spell(&kind));
    let spelled = match kind {
        Type::Float32 => "f32".into(),
        Type::Float64 => "f64".into(),
        Type::Bool
        | Type::Char
        | Type::String
        | Type::S8
        | Type::U8
        | Type::S16
        | Type::U16
        | Type::S32
        | Type::U32
        | Type::S64
        | Type::U64 => format!("{kind:?}").to_lowercase(),
        Type::List(list) => format!("list<{}>", spell(&list.ty())),
        Type::Option(option) => format!("option<{}>", spell(&option.ty())),
        Type::Result(result) => format!("result<{}, {}>", or_blank(result.ok()), or_blank(result.err())),
        Type::Tuple(tuple) => format!("tuple<{}>", tuple.types().map(|kind| spell(&kind)).join(", ")),
        Type::Record(record) => format!(
            "record {{ {} }}",
            record.fields().map(|field| format!("{}: {}", field.name, spell(&field.ty))).join(", ")
        ),
        Type::Enum(cases) => format!("enum {{ {} }}", cases.names().join(", ")),
        Type::Flags(flags) => format!("flags {{ {} }}", flags.names().join(", ")),
        Type::Variant(variant) => {
            let mut cases = variant
                .cases()
                .map(|case| case.ty.map_or(case.name.into(), |kind| format!("{}({})", case.name, spell(&kind))));
            format!("variant {{ {} }}", cases.join(", "))
        }
        _ => "handle".into(),
    };
    shortened(&spelled, 1000)
}

fn lower_fields(fields: &[(String, Type)], value: &Value, strict: bool) -> Result<Vec<(String, Val)>, Mismatch> {
    let names = || listed(fields.iter().map(|(name, _)| name));
    let members = value
        .as_object()
        .ok_or_else(|| Mismatch::new(format!("must be an object with {}, not {}", names(), value.type_name())))?;
    if let Some(unknown) = members.keys().find(|key| strict && fields.iter().all(|(name, _)| **name != ***key)) {
        return Err(
            Mismatch::new(format!("is unknown; there are {}", names())).within(format!(".{}", shortened(unknown, 100)))
        );
    }
    let field = |(name, kind): &(String, Type)| {
        let lowered = match members.get(name.as_str()) {
            None if !matches!(kind, Type::Option(_)) => {
                Err(Mismatch::new(format!("is missing; it is a {}", spell(kind))))
            }
            member => lower(kind, member.unwrap_or(&Value::Null)),
        };
        Ok((name.clone(), lowered.map_err(|mismatch| mismatch.within(format!(".{name}")))?))
    };
    fields.iter().map(field).collect()
}

fn lower_items(kinds: impl Iterator<Item = Type>, items: &[Value]) -> Result<Vec<Val>, Mismatch> {
    let item = |(index, (kind, item))| lower(&kind, item).map_err(|mismatch| mismatch.within(format!("[{index}]")));
    kinds.zip(items).enumerate().map(item).collect()
}

/// The name and payload of `{case: payload}`, or of a bare `"case"`.
fn case_of(value: &Value) -> Option<(&str, &Value)> {
    match value {
        Value::String(name) => Some((name, &Value::Null)),
        Value::Object(members) if members.len() == 1 => members.get_index(0).map(|(name, payload)| (&**name, payload)),
        _ => None,
    }
}

fn lower_payload(case: &str, kind: Option<Type>, payload: &Value) -> Result<Option<Box<Val>>, Mismatch> {
    let lowered = match kind {
        Some(kind) => lower(&kind, payload).map(|payload| Some(Box::new(payload))),
        None if payload.is_null() || payload.as_f64().is_some_and(f64::is_nan) => Ok(None),
        None => Err(Mismatch::new("has no payload, so it must be null".into())),
    };
    lowered.map_err(|mismatch| mismatch.within(format!(".{case}")))
}

fn lower(kind: &Type, value: &Value) -> Result<Val, Mismatch> {
    fn whole<T: TryFrom<i128>>(value: &Value, wrap: fn(T) -> Val) -> Option<Val> {
        // Past 2^53 a float is no exact integer.
        let exact = value.as_integer().filter(|n| !matches!(value, Value::Float(_)) || n.unsigned_abs() <= 1 << 53);
        exact?.try_into().ok().map(wrap)
    }
    let lowered = match (kind, value) {
        (_, Value::Float(x)) if x.is_nan() => Some(Val::Bool(false)),
        (Type::Bool, _) => value.as_bool().map(Val::Bool),
        (Type::S8, _) => whole(value, Val::S8),
        (Type::U8, _) => whole(value, Val::U8),
        (Type::S16, _) => whole(value, Val::S16),
        (Type::U16, _) => whole(value, Val::U16),
        (Type::S32, _) => whole(value, Val::S32),
        (Type::U32, _) => whole(value, Val::U32),
        (Type::S64, _) => whole(value, Val::S64),
        (Type::U64, _) => whole(value, Val::U64),
        (Type::Float32, _) => value.as_f64().map(|x| x as f32).filter(|x| x.is_finite()).map(Val::Float32),
        (Type::Float64, _) => value.as_f64().map(Val::Float64),
        (Type::Char, Value::String(text)) => text.chars().exactly_one().ok().map(Val::Char),
        (Type::String, Value::String(text)) => Some(Val::String(text.to_string())),
        (Type::List(list), Value::Array(items)) => Some(Val::List(lower_items(std::iter::repeat(list.ty()), items)?)),
        (Type::Tuple(tuple), Value::Array(items)) if items.len() == tuple.types().len() => {
            Some(Val::Tuple(lower_items(tuple.types(), items)?))
        }
        (Type::Record(record), _) => {
            let fields: Vec<_> = record.fields().map(|field| (field.name.into(), field.ty)).collect();
            Some(Val::Record(lower_fields(&fields, value, true)?))
        }
        (Type::Option(_), Value::Null) => Some(Val::Option(None)),
        (Type::Option(option), _) => Some(Val::Option(Some(Box::new(lower(&option.ty(), value)?)))),
        (Type::Enum(cases), Value::String(name)) => {
            cases.names().find(|case| case == &&**name).map(|case| Val::Enum(case.into()))
        }
        (Type::Flags(flags), Value::Array(items)) => {
            let flag = |item: &Value| {
                flags
                    .names()
                    .find(|flag| item.as_str() == Some(flag) || item.as_f64().is_some_and(f64::is_nan))
                    .map(String::from)
            };
            items.iter().map(flag).collect::<Option<_>>().map(Val::Flags)
        }
        (Type::Variant(variant), _) => {
            let chosen = case_of(value)
                .and_then(|(name, payload)| Some((variant.cases().find(|case| case.name == name)?, payload)));
            chosen
                .map(|(case, payload)| Ok(Val::Variant(case.name.into(), lower_payload(case.name, case.ty, payload)?)))
                .transpose()?
        }
        (Type::Result(result), _) => match case_of(value) {
            Some(("ok", payload)) => Some(Val::Result(Ok(lower_payload("ok", result.ok(), payload)?))),
            Some(("err", payload)) => Some(Val::Result(Err(lower_payload("err", result.err(), payload)?))),
            _ => None,
        },
        _ => None,
    };
    lowered.ok_or_else(|| {
        let found = if value.bytes() <= 100 { value.to_json() } else { format!("this {}", value.type_name()) };
        Mismatch::new(format!("must be a {}, not {found}", spell(kind)))
    })
}

fn lift_payload(payload: Option<Box<Val>>) -> Value {
    payload.map(|payload| lift(*payload)).unwrap_or_default()
}

fn lift(value: Val) -> Value {
    let float = |x: f64| Value::from(Some(x).filter(|x| x.is_finite()));
    match value {
        Val::Bool(flag) => flag.into(),
        Val::S8(n) => i32::from(n).into(),
        Val::U8(n) => i32::from(n).into(),
        Val::S16(n) => i32::from(n).into(),
        Val::U16(n) => i32::from(n).into(),
        Val::S32(n) => n.into(),
        Val::U32(n) => n.into(),
        Val::S64(n) => n.into(),
        Val::U64(n) => n.into(),
        // By way of its shortest digits, so that 0.1 stays 0.1.
        Val::Float32(x) => float(x.to_string().parse().unwrap_or(UNKNOWN)),
        Val::Float64(x) => float(x),
        Val::Char(character) => character.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(lift).collect(),
        Val::Record(fields) => Value::object(fields.into_iter().map(|(name, field)| (name, lift(field)))),
        Val::Flags(flags) => flags.into_iter().map(Value::from).collect(),
        Val::Option(payload) => lift_payload(payload),
        Val::Variant(case, payload) => Value::object([(case, lift_payload(payload))]),
        Val::Result(Ok(payload)) => Value::object([("ok", lift_payload(payload))]),
        Val::Result(Err(payload)) => Value::object([("err", lift_payload(payload))]),
        // `Signature::unusable` keeps the rest out.
        _ => Value::Null,
    }
}
