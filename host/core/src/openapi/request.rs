//! Checks a task's parameters against its operation, and makes a request of them.

use std::collections::HashSet;

use super::document::quoted;
use super::{Body, Member, Operation, Parameter, Place};
use crate::definition::has_dot_segment;
use crate::diagnostic::{listed, nearest};
use crate::problem::shortened;
use crate::value::Object;
use crate::{Diagnostic, ErrorKind, Problem, Value, limits};

/// `template`, in which `put` writes something for each `{name}`.
pub(super) fn expand<'t>(
    template: &'t str,
    mut put: impl FnMut(&'t str, &mut String) -> Result<(), String>,
) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = template;
    while let Some((before, braced)) = rest.split_once('{') {
        let (name, after) = braced.split_once('}').ok_or_else(|| format!("{} lacks a `}}`", quoted(template)))?;
        expanded.push_str(before);
        put(name, &mut expanded)?;
        rest = after;
    }
    Ok(expanded + rest)
}

impl Parameter {
    fn value_in<'v>(&self, given: &'v Object) -> Option<&'v Value> {
        given.get(&self.name).filter(|value| !value.is_null())
    }

    fn unfit(&self, cause: &str) -> String {
        format!("in the parameter {}: {cause}", quoted(&self.name))
    }
}

impl Member {
    fn written(&self, value: &Value) -> Value {
        let Some((delimiter, items)) = self.delimiter.zip(value.as_array()) else { return value.clone() };
        items.iter().map(Value::to_plain_text).collect::<Vec<_>>().join(&delimiter.to_string()).into()
    }
}

impl Operation {
    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let of_body = self.body.iter().flat_map(|body| {
            std::iter::once(body.name.as_str()).chain(body.members.iter().map(|member| member.name.as_str()))
        });
        self.parameters.iter().map(|parameter| parameter.name.as_str()).chain(of_body)
    }

    /// Refuses a name that is none of its parameters.
    ///
    /// # Errors
    /// With a suggestion.
    pub fn check_name(&self, name: &str) -> Result<(), Diagnostic> {
        if self.names().any(|known| known == name) {
            return Ok(());
        }
        let help = match nearest(&shortened(name, limits::NAME_BYTES), self.names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("it takes {}", listed(self.names())),
        };
        Err(Diagnostic::new(format!("{} has no parameter {}", quoted(&self.id), quoted(name))).help(help))
    }

    /// The members of the body that `given` names. One that shares a parameter's name counts only if it is required.
    fn given_members<'b>(&self, body: &'b Body, given: &HashSet<&str>) -> (Vec<&'b Member>, Vec<&'b Member>) {
        let parameters: HashSet<_> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let named = body.members.iter().filter(|member| given.contains(&*member.name));
        let (mut shared, own): (Vec<_>, Vec<_>) = named.partition(|member| parameters.contains(&*member.name));
        shared.retain(|member| member.required);
        (own, shared)
    }

    /// Refuses a call with just these parameters, if it needs more.
    ///
    /// # Errors
    /// With all that it lacks.
    pub fn check_complete(&self, given: &HashSet<&str>) -> Result<(), Diagnostic> {
        let required = self.parameters.iter().filter(|parameter| parameter.required);
        let mut needed: Vec<_> = required.map(|parameter| parameter.name.as_str()).collect();
        let mut help = "add what it needs under `parameters`".to_owned();
        if let Some(body) = &self.body {
            let (own, _) = self.given_members(body, given);
            let required = || body.members.iter().filter(|member| member.required).map(|member| member.name.as_str());
            match (given.contains(&*body.name), own.first()) {
                (true, Some(member)) => {
                    let both =
                        format!("{} is the whole body, and {} is part of it", quoted(&body.name), quoted(&member.name));
                    return Err(Diagnostic::new(both).help("give the body whole, or member by member"));
                }
                (true, None) => {}
                (false, None) if !body.required => {}
                (false, None) if required().next().is_none() => needed.push(&body.name),
                (false, _) => {
                    needed.extend(required());
                    help += &format!("; {} stands for the whole body", quoted(&body.name));
                }
            }
        }
        let mut seen = given.clone();
        needed.retain(|name| seen.insert(name));
        if needed.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::new(format!("{} needs {}", quoted(&self.id), listed(needed))).help(help))
    }

    /// The `method`, `uri`, `headers` and `body` of its request.
    ///
    /// # Errors
    /// A validation error if the parameters do not fit.
    pub fn request(&self, parameters: &Value) -> Result<Object, Problem> {
        self.assemble(parameters).map_err(|cause| Problem::new(ErrorKind::Validation, cause))
    }

    fn assemble(&self, parameters: &Value) -> Result<Object, String> {
        let given = parameters.as_object();
        let given = given.ok_or_else(|| format!("`parameters` must be an object, not {}", parameters.type_name()))?;
        let names = self.given_names(given)?;
        let mut request = Object::default();
        request.insert("method", self.method.as_str().into());
        request.insert("uri", self.url(given)?.into());

        let mut headers = Object::default();
        if let Some(accept) = &self.accept {
            headers.insert("accept", accept.as_str().into());
        }
        if let Some(body) = &self.body
            && let Some(content) = self.content(body, given, &names)
        {
            headers.insert("content-type", body.media_type.as_str().into());
            request.insert("body", content);
        }
        for (parameter, value) in self.given_in(Place::Header, given) {
            let text = parameter.text(value).map_err(|cause| parameter.unfit(&cause))?;
            headers.insert(parameter.name.to_ascii_lowercase(), text.into());
        }
        let cookies = self.pairs_in(Place::Cookie, given)?;
        if !cookies.is_empty() {
            headers.insert("cookie", cookies.join("; ").into());
        }
        request.insert("headers", headers.into());
        Ok(request)
    }

    /// Null is no value, other than for a member of the body.
    fn given_names<'v>(&self, given: &'v Object) -> Result<HashSet<&'v str>, String> {
        let explained = |refusal: Diagnostic| format!("{}; {}", refusal.message, refusal.help.unwrap_or_default());
        given.keys().try_for_each(|name| self.check_name(name)).map_err(explained)?;
        let mut names: HashSet<_> = given.keys().map(|name| &**name).collect();
        let others =
            self.parameters.iter().map(|parameter| &parameter.name).chain(self.body.iter().map(|body| &body.name));
        for name in others.filter(|name| given.get(name).is_some_and(Value::is_null)) {
            names.remove(name.as_str());
        }
        self.check_complete(&names).map_err(|refusal| refusal.message)?;
        Ok(names)
    }

    fn given_in<'s>(&'s self, place: Place, given: &'s Object) -> impl Iterator<Item = (&'s Parameter, &'s Value)> {
        let placed = self.parameters.iter().filter(move |parameter| parameter.place == place);
        placed.filter_map(|parameter| Some((parameter, parameter.value_in(given)?)))
    }

    fn pairs_in(&self, place: Place, given: &Object) -> Result<Vec<String>, String> {
        let mut pairs = Vec::new();
        for (parameter, value) in self.given_in(place, given) {
            // Each item repeats the name.
            let items = value.as_array().map_or(1, |items| items.len());
            if items.saturating_mul(parameter.name.len()) > limits::VALUE_BYTES {
                return Err(parameter.unfit("the list is too long"));
            }
            pairs.extend(parameter.pairs(value).map_err(|cause| parameter.unfit(&cause))?);
        }
        Ok(pairs)
    }

    fn url(&self, given: &Object) -> Result<String, String> {
        let too_long = || format!("the URL is over {} bytes", limits::VALUE_BYTES);
        let mut data_offsets = Vec::new();
        let path = expand(&self.path, |name, path| {
            let found = self.given_in(Place::Path, given).find(|(parameter, _)| parameter.name == name);
            let (parameter, value) = found.ok_or_else(|| format!("{} needs {}", quoted(&self.id), quoted(name)))?;
            let text = parameter.text(value).map_err(|cause| parameter.unfit(&cause))?;
            if text.is_empty() {
                return Err(parameter.unfit("it is empty, so the path would name another resource"));
            }
            data_offsets.push(path.len());
            path.push_str(&text);
            if path.len() > limits::VALUE_BYTES { Err(too_long()) } else { Ok(()) }
        })?;
        if has_dot_segment(&path, &data_offsets) {
            return Err("a parameter would make a segment of the URL's path `.` or `..`".into());
        }
        let mut url = format!("{}{path}", self.server);
        let query = self.pairs_in(Place::Query, given)?;
        if !query.is_empty() {
            url.push(if path.contains('?') { '&' } else { '?' });
            url += &query.join("&");
        }
        if url.len() > limits::VALUE_BYTES { Err(too_long()) } else { Ok(url) }
    }

    fn content(&self, body: &Body, given: &Object, names: &HashSet<&str>) -> Option<Value> {
        if let Some(whole) = given.get(&body.name).filter(|whole| !whole.is_null()) {
            let Some(mut fields) = whole.as_object().cloned() else { return Some(whole.clone()) };
            for member in body.members.iter().filter(|member| member.delimiter.is_some()) {
                if let Some(value) = whole.get(&member.name) {
                    fields.insert(member.name.as_str(), member.written(value));
                }
            }
            return Some(fields.into());
        }
        let (own, shared) = self.given_members(body, names);
        let is_sent = body.required || !own.is_empty();
        let field = |member: &Member| Some((member.name.clone(), member.written(given.get(&member.name)?)));
        is_sent.then(|| Value::object(shared.into_iter().chain(own).filter_map(field)))
    }
}
