//! The options of one connection: those in its string, and the `PG*` variables for the rest.

use std::collections::BTreeMap;
use std::str::FromStr;

use windlass_core::diagnostic::{listed, nearest};

use windlass_platform::connection_string::{OPTIONS, Support};

/// Variables that have no keyword, and the server's setting that each gives.
const SESSION_VARIABLES: [(&str, &str); 3] = [("PGDATESTYLE", "DateStyle"), ("PGGEQO", "geqo"), ("PGTZ", "TimeZone")];

/// No error quotes a value.
pub(super) struct Options {
    given: BTreeMap<&'static str, Given>,
    session_settings: Vec<String>,
}

struct Given {
    value: String,
    /// Absent if the value is from the string.
    variable: Option<&'static str>,
}

fn unknown(keyword: &str, previous: Option<&str>) -> String {
    if previous == Some("password") {
        return "what follows `password` is no option; quote or percent-encode the password".into();
    }
    let known = OPTIONS.iter().map(|(keyword, ..)| *keyword);
    let hint = nearest(keyword, known).map(|near| format!("; did you mean `{near}`?"));
    format!("there is no option `{}`{}", windlass_core::problem::shortened(keyword, 50), hint.unwrap_or_default())
}

impl Options {
    pub fn read(text: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let environment = |variable: &str| environment(variable).filter(|value| !value.is_empty());
        let mut given = BTreeMap::new();
        for (keyword, variable, _) in OPTIONS {
            if let Some(value) = variable.and_then(environment) {
                given.insert(*keyword, Given { value, variable: *variable });
            }
        }
        let mut previous = None;
        for (written, value) in super::syntax::pairs(text)? {
            let known = OPTIONS.iter().find(|(keyword, ..)| *keyword == written);
            let (keyword, ..) = known.ok_or_else(|| unknown(&written, previous))?;
            // `dbname= password=…` makes the password a part of the name, which messages show.
            if *keyword != "password" && (value.contains("password=") || value.contains("://")) {
                return Err(format!("`{keyword}` holds another option or a URL; write an empty value as ''"));
            }
            given.insert(*keyword, Given { value, variable: None });
            previous = Some(*keyword);
        }
        let setting = |(variable, name)| Some(format!("-c {name}={}", environment(variable)?.replace(' ', "\\ ")));
        let options = Self { given, session_settings: SESSION_VARIABLES.into_iter().filter_map(setting).collect() };
        options.check_support()?;
        Ok(options)
    }

    fn check_support(&self) -> Result<(), String> {
        for (keyword, _, support) in OPTIONS {
            let Some(value) = self.text(keyword) else { continue };
            match support {
                Support::Only([]) => return Err(format!("{} is not supported", self.name(keyword))),
                Support::Only(values) if !values.contains(&value) => {
                    return Err(format!("{} is supported only as {}", self.name(keyword), listed(*values)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The option as the user gave it, for a message.
    pub fn name(&self, keyword: &str) -> String {
        match self.given.get(keyword).and_then(|given| given.variable) {
            Some(variable) => format!("`{keyword}` (from {variable})"),
            None => format!("`{keyword}`"),
        }
    }

    pub fn is_in_string(&self, keyword: &str) -> bool {
        self.given.get(keyword).is_some_and(|given| given.variable.is_none())
    }

    /// An empty value stands for the default.
    pub fn text(&self, keyword: &str) -> Option<&str> {
        self.given.get(keyword).map(|given| &*given.value).filter(|value| !value.is_empty())
    }

    pub fn list(&self, keyword: &str) -> Vec<&str> {
        self.text(keyword).map(|list| list.split(',').collect()).unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, keyword: &str) -> Result<Option<T>, String> {
        let number = self.text(keyword).map(|text| text.trim().parse());
        number.transpose().map_err(|_| format!("{} must be a whole number", self.name(keyword)))
    }

    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(given) = self.given.get(keyword) else { return Ok(None) };
        match choices.iter().find(|(name, _)| *name == given.value) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                Err(format!("{} must be one of {}", self.name(keyword), listed(choices.iter().map(|(name, _)| name))))
            }
        }
    }

    /// The arguments for the server's process.
    pub fn server_arguments(&self) -> String {
        let settings = self.session_settings.iter().map(String::as_str);
        itertools::join(self.text("options").into_iter().chain(settings), " ")
    }
}
