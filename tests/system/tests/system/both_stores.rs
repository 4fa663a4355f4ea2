//! Runs a test once on sled, and once on PostgreSQL.

use std::ops::Deref;

use windlass_test_support::{Folder, Postgres, Server};

/// A folder whose settings name an empty store.
pub struct Project {
    folder: Folder,
    postgres: Option<Postgres>,
}

impl Project {
    /// Writes `windlass.toml`, with the store before these settings.
    pub fn settings(&self, settings: &str) -> &Self {
        let store = self.postgres.as_ref().map_or(".windlass".into(), Postgres::url);
        self.write("windlass.toml", format!("store = '{store}'\n{settings}"));
        self
    }

    pub fn is_on_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    /// A second host, if the store can have one.
    pub fn another_host(&self) -> Option<Server> {
        self.postgres.as_ref().map(|_| self.serve(&[]))
    }
}

impl Deref for Project {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

pub fn on_both_stores(test: impl Fn(&Project)) {
    let run = |postgres| test(Project { folder: Folder::new(), postgres }.settings(""));
    println!("on sled");
    run(None);
    if let Some(postgres) = Postgres::start() {
        println!("on PostgreSQL");
        run(Some(postgres));
    }
}
