//! Sequences, branches and loops.

use serde_json::{Value as Json, json};

use super::data::object_or_expression;
use super::{Activities, Step};

activity! {
    /// Runs activities in turn, each on the output of the one before.
    Sequence
}

impl Sequence {
    /// A sequence of these.
    pub fn new(activities: impl Activities) -> Self {
        Self(Step::new("sequence", json!({})).append(&["do"], activities))
    }
}

activity! {
    /// Runs branches together. The output is an array of their outputs; an error cancels the others.
    Parallel
}

impl Parallel {
    /// Each activity is a branch.
    pub fn new(branches: impl Activities) -> Self {
        Self(Step::new("parallel", json!({})).append(&["fork", "branches"], branches))
    }
}

activity! {
    /// Runs branches together. The first to end decides, and the others are cancelled.
    Pick
}

impl Pick {
    /// Each activity is a branch.
    pub fn new(branches: impl Activities) -> Self {
        Self(Step::new("pick", json!({"fork": {"compete": true}})).append(&["fork", "branches"], branches))
    }
}

activity! {
    /// Goes to the task that the first matching case names, in the list that holds the switch.
    ///
    /// ```
    /// # use windlass_core::builder::*;
    /// let triage = Workflow::new("triage")
    ///     .then(Switch::new().case(".total > 1000", "review").otherwise("ship"))
    ///     .then(Suspend.name("review"))
    ///     .then(CallWorkflow::new("ship").name("ship"));
    /// # assert!(windlass_core::load::load("triage", &triage.to_source()).definition.is_some());
    /// ```
    Switch
}

impl Switch {
    /// A switch with no cases yet.
    pub fn new() -> Self {
        Self(Step::new("switch", json!({"switch": []})))
    }

    /// Goes to `target` if `condition` holds of the input.
    pub fn case(self, condition: impl Into<String>, target: impl Into<String>) -> Self {
        self.add(json!({"when": condition.into(), "then": target.into()}))
    }

    /// Goes to `target` if no case applies.
    pub fn otherwise(self, target: impl Into<String>) -> Self {
        self.add(json!({"then": target.into()}))
    }

    fn add(self, case: Json) -> Self {
        let mut cases = self.0.get("/switch").and_then(Json::as_array).cloned().unwrap_or_default();
        cases.push(json!({ format!("case{}", cases.len() + 1): case }));
        self.option(&["switch"], cases)
    }
}

impl Default for Switch {
    fn default() -> Self {
        Self::new()
    }
}

activity! {
    /// Runs one of two sequences. With no `otherwise`, a false condition passes the input on.
    IfElse
}

impl IfElse {
    /// Runs `activities` if `condition` holds of the input.
    pub fn new(condition: impl Into<String>, activities: impl Activities) -> Self {
        let test = Switch::new().name("if").case(condition, "then").otherwise("else");
        let chosen = Sequence::new(activities).name("then").then("exit");
        let other = Step::new("else", json!({"do": []})).name("else");
        Self(Step::new("ifElse", json!({})).append(&["do"], (test, chosen, other)))
    }

    /// Runs `activities` if the condition does not hold.
    pub fn otherwise(self, activities: impl Activities) -> Self {
        Self(self.0.change_last(&["do"], |other| other.append(&["do"], activities)))
    }
}

activity! {
    /// Runs a sequence again and again, each time on its last output. `then("exit")` in it leaves the loop.
    While
}

impl While {
    /// Runs `activities` as long as `condition` holds before a pass.
    pub fn new(condition: impl Into<String>, activities: impl Activities) -> Self {
        let test = Switch::new().name("whileTest").case(condition, "continue").otherwise("exit");
        let repeat = Switch::new().name("whileRepeat").otherwise("whileTest");
        Self(Step::new("while", json!({})).append(&["do"], test).append(&["do"], activities).append(&["do"], repeat))
    }
}

activity! {
    /// Runs a sequence for each item of a list, with `$item` and `$index` in scope.
    ForEach
}

impl ForEach {
    /// `items` is an expression or an array. Each pass gets the output of the one before.
    pub fn new(items: impl Into<Json>, activities: impl Activities) -> Self {
        let definition = json!({"for": {"in": object_or_expression(items.into())}});
        Self(Step::new("forEach", definition).append(&["do"], activities))
    }

    /// Renames `$item`.
    pub fn item(self, variable: impl Into<String>) -> Self {
        self.option(&["for", "each"], variable.into())
    }

    /// Renames `$index`.
    pub fn index(self, variable: impl Into<String>) -> Self {
        self.option(&["for", "at"], variable.into())
    }

    /// Ends the loop before the first pass of which this does not hold.
    pub fn as_long_as(self, condition: impl Into<String>) -> Self {
        self.option(&["while"], condition.into())
    }

    /// Runs up to this many passes at once (a number or an expression). Each gets the task's input, and the output is
    /// an array in the order of the items.
    pub fn concurrency(self, passes: impl Into<Json>) -> Self {
        self.option(&["metadata", "concurrency"], passes)
    }
}
