//! A task of any kind, and lists of them.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::data::put;

/// Any activity. Each converts to this with `into`, so that a `Vec` can hold mixed ones.
#[derive(Clone, Debug)]
pub struct Step {
    pub(super) name: Option<String>,
    /// What it is called if it has no name.
    stem: String,
    definition: Json,
    /// Lists of tasks by their place in `definition`. They are named only when the whole workflow is known.
    lists: Vec<(&'static [&'static str], Vec<Step>)>,
}

impl Step {
    pub(super) fn new(stem: &str, definition: Json) -> Self {
        Self { name: None, stem: stem.into(), definition, lists: Vec::new() }
    }

    pub(super) fn set(mut self, path: &[&str], value: impl Into<Json>) -> Self {
        put(&mut self.definition, path, value);
        self
    }

    pub(super) fn get(&self, pointer: &str) -> Option<&Json> {
        self.definition.pointer(pointer)
    }

    /// Adds to the list at `path`.
    pub(super) fn append(mut self, path: &'static [&'static str], activities: impl Activities) -> Self {
        match self.lists.iter_mut().find(|(existing, _)| *existing == path) {
            Some((_, steps)) => steps.extend(activities.into_steps()),
            None => self.lists.push((path, activities.into_steps())),
        }
        self
    }

    /// Changes the last task of the list at `path`.
    pub(super) fn change_last(mut self, path: &[&str], change: impl FnOnce(Step) -> Step) -> Self {
        if let Some((_, steps)) = self.lists.iter_mut().find(|(existing, _)| *existing == path) {
            let last = steps.pop();
            steps.extend(last.map(change));
        }
        self
    }

    /// The definition with all that is under it. Children with no namespace get `namespace`.
    pub(super) fn to_json(&self, namespace: &str) -> Json {
        let mut names = Names::default();
        names.taken.extend(["continue", "exit", "end"].map(String::from));
        names.reserve(self);
        self.render(namespace, &mut names)
    }

    fn render(&self, namespace: &str, names: &mut Names) -> Json {
        let mut definition = self.definition.clone();
        if let Some(unset @ Json::Null) = definition.pointer_mut("/run/workflow/namespace") {
            *unset = namespace.into();
        }
        for (path, steps) in &self.lists {
            let items = steps.iter().map(|step| {
                let name = step.name.clone().unwrap_or_else(|| names.fresh(&step.stem));
                json!({ name: step.render(namespace, names) })
            });
            put(&mut definition, path, items.collect::<Json>());
        }
        definition
    }
}

#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    last_number: HashMap<String, usize>,
}

impl Names {
    fn reserve(&mut self, step: &Step) {
        self.taken.extend(step.name.clone());
        step.lists.iter().flat_map(|(_, steps)| steps).for_each(|inner| self.reserve(inner));
    }

    /// `stem`, then `stem2`, `stem3` and so on.
    fn fresh(&mut self, stem: &str) -> String {
        let number = self.last_number.entry(stem.into()).or_default();
        loop {
            *number += 1;
            let name = if *number == 1 { stem.into() } else { format!("{stem}{number}") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// One activity, a tuple of up to 16 mixed ones, or a `Vec` or array of one type.
pub trait Activities {
    /// The activities in order.
    fn into_steps(self) -> Vec<Step>;
}

impl<A: Into<Step>> Activities for A {
    fn into_steps(self) -> Vec<Step> {
        vec![self.into()]
    }
}

impl<A: Into<Step>> Activities for Vec<A> {
    fn into_steps(self) -> Vec<Step> {
        self.into_iter().map(Into::into).collect()
    }
}

impl<A: Into<Step>, const N: usize> Activities for [A; N] {
    fn into_steps(self) -> Vec<Step> {
        Vec::from(self).into_steps()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Step>, $($rest: Into<Step>),*> Activities for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn into_steps(self) -> Vec<Step> {
                let ($first, $($rest,)*) = self;
                vec![$first.into(), $($rest.into()),*]
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
task_options!(Step => Step, std::convert::identity);
