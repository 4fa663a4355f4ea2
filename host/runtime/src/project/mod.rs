//! A project: `windlass.toml`, and the workflows and components around it.

mod bundling;
mod config;
mod documents;
mod embedding;
mod fetching;
mod gathered;
mod oci;
mod tenant_file;
#[cfg(feature = "service")]
mod webhooks;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::tenant_file::read_tenant_settings;
#[doc(hidden)]
pub use embedding::Embedding;
pub use gathered::Gathered;
pub use oci::Pin;
#[doc(hidden)]
pub use windlass_activity::source_section::with_source;
use windlass_core::Diagnostic;
use windlass_deploy::files;
pub use windlass_deploy::files::{as_text, read_file, read_text};
use windlass_platform::connection_string::is_connection_string;

use self::config::{Config, HistoryDetail, SecretConfig, Sensitive};
use crate::store::Store;
use crate::{Database, Error, Result, Runtime, RuntimeBuilder, Secret, SledStore, TenantPolicy};

/// The name of a project's settings.
pub const CONFIG_FILE: &str = "windlass.toml";

/// A folder with workflows, and its settings if it has any.
#[derive(Clone, Default)]
pub struct Project {
    /// What the paths in the settings are relative to.
    folder: PathBuf,
    file: Option<(PathBuf, String)>,
    config: Config,
}

/// Where a store is.
#[derive(Clone, PartialEq, Eq)]
pub enum StoreLocation {
    /// A sled folder.
    Sled(PathBuf),
    /// A connection string of PostgreSQL, which may hold a password.
    Postgres(String),
}

/// `sql` of `windlass:sql`.
fn ready_name(component: &Path) -> Option<&str> {
    component.to_str()?.strip_prefix("windlass:")
}

/// A URL whose scheme is damaged or missing would make a folder with a password in its name.
fn is_broken_url(text: &str) -> bool {
    let start = text.split(['/', '\\']).next().unwrap_or_default();
    let has_login = start.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    has_login || ["postgres:", "postgresql:"].iter().any(|scheme| text.starts_with(scheme))
}

impl StoreLocation {
    /// Reads a connection string of PostgreSQL, as a URL or as `keyword=value` pairs, or a path relative to `folder`.
    ///
    /// # Errors
    /// If it is another kind of URL, or empty.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Diagnostic> {
        if is_connection_string(text) {
            return Ok(Self::Postgres(text.into()));
        }
        let cause = match text.split_once("://") {
            Some((scheme, _)) if !scheme.contains(['@', '=']) => format!("there is no `{scheme}` store"),
            None if !text.is_empty() && !is_broken_url(text) => return Ok(Self::Sled(folder.join(text))),
            _ => "this names no store".into(),
        };
        Err(Diagnostic::new(cause).help("a store is a folder, or `postgres://USER@HOST/DATABASE`"))
    }

    /// Opens the store, and creates it if need be.
    ///
    /// # Errors
    /// If it cannot be opened.
    pub async fn open(&self) -> Result<Arc<dyn Store>> {
        match self {
            Self::Sled(folder) => Ok(Arc::new(SledStore::open(folder)?)),
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => Ok(Arc::new(crate::PostgresStore::connect(url).await?)),
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => {
                Err(Diagnostic::new("PostgreSQL needs the `postgres` feature of the windlass crate").into())
            }
        }
    }
}

impl Project {
    /// The project of a settings file.
    ///
    /// # Errors
    /// If the file cannot be read, or is not valid.
    pub fn open(file: &Path) -> Result<Self> {
        let text = read_text(file)?;
        let parsed = toml::from_str(&text);
        let project = Self {
            folder: file.parent().unwrap_or(Path::new("")).into(),
            file: Some((file.into(), text)),
            config: Config::default(),
        };
        let config = parsed.map_err(|error: toml::de::Error| {
            project.refusal(error.span(), config::without_the_text(error.message().trim_end()))
        })?;
        Ok(Self { config, ..project })
    }

    /// The project whose settings are beside a workflow file, or else in the current folder. There need be none.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn find(workflow: Option<&Path>) -> Result<Self> {
        let mut candidates =
            workflow.map(|file| file.with_file_name(CONFIG_FILE)).into_iter().chain([CONFIG_FILE.into()]);
        candidates.find(|file| file.exists()).map_or_else(|| Ok(Self::default()), |file| Self::open(&file))
    }

    /// The `project` of its settings.
    pub fn name(&self) -> Option<&str> {
        self.config.project.as_deref()
    }

    /// What the paths in its settings are relative to; empty for the current folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its settings file.
    pub fn config_file(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| &**path)
    }

    fn refusal(&self, span: impl Into<Option<Range<usize>>>, message: impl Into<String>) -> Diagnostic {
        let Some((path, text)) = &self.file else { return Diagnostic::new(message) };
        Diagnostic::new(message)
            .at(path.display().to_string(), span.into().map(|span| files::position(text, span.start)))
            .noting_odd_spaces(text)
    }

    /// Its store; `.windlass` unless the settings name another.
    ///
    /// # Errors
    /// If the settings name no valid one.
    pub fn store(&self) -> Result<StoreLocation> {
        let Some(store) = &self.config.store else { return Ok(StoreLocation::Sled(self.folder.join(".windlass"))) };
        let text = store
            .get_ref()
            .read(&self.folder)
            .map_err(|cause| self.refusal(store.span(), format!("the store is not known: {cause}")))?;
        let placed =
            |refusal: Diagnostic| Diagnostic { help: refusal.help, ..self.refusal(store.span(), refusal.message) };
        Ok(StoreLocation::parse(&text, &self.folder).map_err(placed)?)
    }

    /// The folder for compiled components, if the settings name one.
    pub fn compile_cache(&self) -> Option<PathBuf> {
        self.config.sandbox.cache.as_ref().map(|cache| self.folder.join(cache))
    }

    /// Each activity's name, the folder of its source if that is known, and its component file.
    pub fn activities(&self) -> impl Iterator<Item = (&str, Option<PathBuf>, PathBuf)> {
        self.config.activities.iter().map(|(name, activity)| {
            let usual = Some(self.folder.join("activities").join(name.get_ref())).filter(|folder| folder.is_dir());
            let source = activity.source.as_ref().map(|source| self.folder.join(source)).or(usual);
            let source = source.filter(|_| oci::in_registry(&activity.component).is_none());
            (name.get_ref().as_str(), source, self.component_file(&activity.component))
        })
    }

    /// The activities that its settings leave to workers.
    pub fn workers(&self) -> impl Iterator<Item = &str> {
        self.config.workers.keys().map(String::as_str)
    }

    /// A ready activity lies in `share/windlass`, beside the folder of the program.
    fn component_file(&self, named: &Path) -> PathBuf {
        let Some(name) = ready_name(named) else { return self.folder.join(named) };
        let program = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
        program.ancestors().nth(2).unwrap_or(Path::new("")).join(format!("share/windlass/{name}.wasm"))
    }

    fn database(&self, name: &str) -> Option<Result<Database, Diagnostic>> {
        let url = self.config.databases.get(name)?;
        let database = url.get_ref().read(&self.folder).and_then(|url| Ok(Database::from_url_in(&url, &self.folder)?));
        Some(database.map_err(|cause| self.refusal(url.span(), format!("database `{name}` is not usable: {cause}"))))
    }

    fn secret(&self, name: &str) -> Option<Result<Secret, Diagnostic>> {
        let config = self.config.secrets.get(name)?;
        let SecretConfig { env, file, origins, header, reveal } = config.get_ref().clone();
        let value = match (env, file) {
            (Some(env), None) => Sensitive::Variable { env }.read(&self.folder),
            (None, Some(file)) => Sensitive::File { file }.read(&self.folder),
            _ => Err("it needs either `env` or `file`".into()),
        };
        let secret = value.and_then(|value| {
            let secret = header.into_iter().fold(Secret::new(value).origins(origins), Secret::header);
            secret.check().map(|()| if reveal { secret.reveal() } else { secret })
        });
        Some(secret.map_err(|cause| self.refusal(config.span(), format!("secret `{name}` is not usable: {cause}"))))
    }

    /// A builder with the project's settings and grants, but with no store and nothing to deploy. Secrets and
    /// databases that cannot be read here are left out; a bundle that needs one is refused with the cause.
    pub fn builder(&self) -> RuntimeBuilder {
        fn set<T>(
            builder: RuntimeBuilder,
            value: Option<T>,
            apply: impl Fn(RuntimeBuilder, T) -> RuntimeBuilder,
        ) -> RuntimeBuilder {
            value.into_iter().fold(builder, apply)
        }
        let (config, mut builder) = (&self.config, Runtime::builder());
        builder = set(builder, config.host_id.clone(), RuntimeBuilder::host_id);
        builder = set(builder, config.lease.map(|span| span.0), RuntimeBuilder::lease);
        builder = set(builder, config.retention.map(|span| span.0), RuntimeBuilder::retention);
        builder = set(builder, config.unload_after.map(|span| span.0), RuntimeBuilder::unload_after);
        builder = set(builder, config.event_window.map(|span| span.0), RuntimeBuilder::event_window);
        builder = set(builder, config.shutdown_grace.map(|span| span.0), RuntimeBuilder::shutdown_grace);
        builder = set(builder, config.max_running.map(|count| count.get() as usize), RuntimeBuilder::max_running);
        builder = set(builder, config.memory.map(|size| size.0), RuntimeBuilder::memory);
        builder =
            set(builder, config.history.map(|detail| detail == HistoryDetail::Brief), RuntimeBuilder::brief_history);
        builder = set(builder, config.history_size.map(|size| size.0), RuntimeBuilder::history_size);
        builder = set(builder, config.public_url.clone(), RuntimeBuilder::public_url);
        builder = set(builder, config.sandbox.slots.map(|count| count.get() as usize), RuntimeBuilder::sandbox_slots);
        builder = set(builder, config.sandbox.memory.map(|size| size.0), RuntimeBuilder::sandbox_memory);
        builder = set(builder, self.compile_cache().map(Some), RuntimeBuilder::compile_cache);
        builder = set(builder, config.http.allow.clone(), RuntimeBuilder::allow_http);
        builder = set(builder, config.http.timeout.map(|span| span.0), RuntimeBuilder::http_timeout);
        builder = set(builder, config.http.proxy_resolves_names, RuntimeBuilder::proxy_resolves_names);
        builder = config
            .http
            .origins
            .iter()
            .fold(builder, |builder, (origin, throttle)| builder.throttle_origin(origin, (*throttle).into()));
        builder = self.secrets_keys().flatten().fold(builder, RuntimeBuilder::secrets_key);
        let policy = &mut builder.policy;
        policy
            .databases
            .extend(config.databases.keys().filter_map(|name| Some((name.clone(), self.database(name)?.ok()?))));
        policy.secrets.extend(config.secrets.keys().filter_map(|name| Some((name.clone(), self.secret(name)?.ok()?))));
        policy
            .dirs
            .extend(config.activities.values().flat_map(|activity| &activity.dirs).map(|dir| dir.dir(&self.folder)));
        let secrets = config.secrets.values().filter_map(|secret| secret.get_ref().file.as_ref());
        let keys = config.secrets_key.iter().chain(&config.former_secrets_key);
        let urls = config.store.iter().chain(config.databases.values()).chain(keys).map(|url| url.get_ref());
        let tokens = config.tenants.values().filter_map(|tenant| tenant.token.as_ref());
        let files = secrets.chain(urls.chain(tokens).filter_map(Sensitive::file)).map(|file| self.folder.join(file));
        builder
            .protected
            .extend(files.chain([self.folder.join(".windlass")]).chain(self.config_file().map(Into::into)));
        builder
    }

    /// A former key is of no use without a present one, and must not take its place.
    fn secrets_keys(&self) -> impl Iterator<Item = Result<String, Diagnostic>> {
        let keys = [&self.config.secrets_key, &self.config.former_secrets_key].into_iter().map_while(Option::as_ref);
        let read = |key: &toml::Spanned<Sensitive>| {
            let unreadable = |cause| self.refusal(key.span(), format!("the key for secrets cannot be read: {cause}"));
            key.get_ref().read(&self.folder).map_err(unreadable)
        };
        itertools::Itertools::take_while_inclusive(keys.map(read), Result::is_ok)
    }

    /// Gives `builder` the project's tenants, each with the secrets and databases of `builder` that it lists.
    ///
    /// # Errors
    /// If a token cannot be read, or a tenant lists something that is not there.
    pub fn add_tenants(&self, builder: RuntimeBuilder) -> Result<RuntimeBuilder> {
        let (builder, mut refusals) = self.add_usable_tenants(builder, |token| Some(token.read(&self.folder)));
        refusals.extend(self.secrets_keys().filter_map(Result::err));
        if refusals.is_empty() { Ok(builder) } else { Err(Error::Refused(refusals)) }
    }

    /// As [`add_tenants`](Self::add_tenants), for a host that answers no tenant's requests but may run their instances.
    /// It needs no tokens, and an instance waits for another host if its secret or database cannot be read here.
    pub fn add_tenants_without_tokens(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        self.add_usable_tenants(builder, |_| None).0
    }

    fn add_usable_tenants(
        &self,
        mut builder: RuntimeBuilder,
        read_token: impl Fn(&Sensitive) -> Option<Result<String, String>>,
    ) -> (RuntimeBuilder, Vec<Diagnostic>) {
        let mut refusals = Vec::new();
        for (name, config) in &self.config.tenants {
            let mut refuse = |cause: String| {
                refusals.push(self.refusal(name.span(), format!("tenant `{name}` is not usable: {cause}")))
            };
            let mut policy = TenantPolicy::new().allow_http(config.allow_http.clone());
            policy.token =
                config.token.as_ref().and_then(|token| read_token(token)?.map_err(&mut refuse).ok()).map(Secret::new);
            policy.http_timeout = builder.policy.http_timeout;
            policy.live_instances = config.live_instances.or(policy.live_instances);
            policy.concurrent_calls =
                config.concurrent_calls.map(|calls| calls.get() as usize).or(policy.concurrent_calls);
            policy.state_bytes = config.state_size.map_or(policy.state_bytes, |size| size.0);
            policy.stored_bytes = config.stored_size.map(|size| size.0 as u64).or(policy.stored_bytes);
            for secret in &config.secrets {
                match builder.policy.secrets.get(secret) {
                    Some(given) => policy = policy.secret(secret, given.clone()),
                    None => refuse(format!("secret `{secret}` is not there, or cannot be read")),
                }
            }
            for database in &config.databases {
                match builder.policy.databases.get(database) {
                    Some(given) => policy = policy.database(database, given.clone()),
                    None => refuse(format!("database `{database}` is not there, or cannot be read")),
                }
            }
            let misnamed = windlass_deploy::names::check_tenant(name.get_ref()).err().map(|error| error.to_string());
            let is_default =
                (name.get_ref() == crate::DEFAULT_TENANT).then(|| "the rest of this file sets it up".into());
            let faults = policy.check().into_iter().map(|refusal| refusal.message).chain(misnamed.or(is_default));
            match &faults.collect::<Vec<_>>()[..] {
                [] => builder = builder.tenant(name.get_ref(), policy),
                faults => faults.iter().cloned().for_each(refuse),
            }
        }
        (builder, refusals)
    }
}
