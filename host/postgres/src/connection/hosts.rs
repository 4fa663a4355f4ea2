//! The hosts that a connection string lists, and how to log in to each.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::encryption::Encryption;
use super::options::Options;
use super::password_file;

const DEFAULT_PORT: u16 = 5432;

pub(super) struct Host {
    /// A name, an address, or the folder of a socket.
    pub name: String,
    /// Where it is, if the name is not to be looked up.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub config: Config,
}

/// Where distributions put the socket, or else where PostgreSQL's own build does.
fn default_host() -> &'static str {
    const PACKAGED: &str = "/var/run/postgresql";
    if !cfg!(unix) {
        "localhost"
    } else if Path::new(PACKAGED).is_dir() {
        PACKAGED
    } else {
        "/tmp"
    }
}

/// What holds for every host.
fn common_config(options: &Options) -> Result<Config, String> {
    let mut config = Config::new();
    let user = match options.text("user") {
        Some(user) => user.into(),
        None => {
            whoami::username().map_err(|cause| format!("`user` is not given, and this user has no name: {cause}"))?
        }
    };
    config.dbname(options.text("dbname").unwrap_or(&user));
    config.user(user);
    let application = options.text("application_name").or(options.text("fallback_application_name"));
    config.application_name(application.unwrap_or("windlass"));
    let arguments = options.server_arguments();
    if !arguments.is_empty() {
        config.options(arguments);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(options.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));

    // By default, a connection whose other end has vanished is noticed within about half a minute.
    let positive = |keyword| Ok::<_, String>(options.number::<u32>(keyword)?.filter(|number| *number > 0));
    config.keepalives(options.number::<i32>("keepalives")? != Some(0));
    config.keepalives_idle(Duration::from_secs(positive("keepalives_idle")?.unwrap_or(10).into()));
    config.keepalives_interval(Duration::from_secs(positive("keepalives_interval")?.unwrap_or(5).into()));
    config.tcp_user_timeout(Duration::from_millis(positive("tcp_user_timeout")?.unwrap_or(30_000).into()));
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    Ok(config)
}

fn item<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|item| !item.is_empty())
}

pub(super) fn read(options: &Options, encryption: &Encryption) -> Result<Vec<Host>, String> {
    let names = options.list("host");
    let addresses = options.list("hostaddr");
    let ports = options.list("port");
    let count = names.len().max(addresses.len()).max(1);
    if ![0, count].contains(&names.len()) || ![0, count].contains(&addresses.len()) {
        return Err(format!("{} and {} must list as many hosts", options.name("host"), options.name("hostaddr")));
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err(format!("{} must list one port, or one for each host", options.name("port")));
    }
    let common = common_config(options)?;
    let password_file = options.text("passfile").map(PathBuf::from).or_else(password_file::default_path);
    let passwords = password_file.filter(|_| options.text("password").is_none());
    let passwords = passwords.and_then(|file| password_file::read(&file)).unwrap_or_default();

    let host = |index| {
        let address = item(&addresses, index).map(str::parse).transpose();
        let port = item(&ports, if ports.len() == 1 { 0 } else { index }).map(|port| port.trim().parse()).transpose();
        let mut host = Host {
            name: item(&names, index).or(item(&addresses, index)).unwrap_or_else(|| default_host()).into(),
            address: address.map_err(|_| format!("{} must be an IP address", options.name("hostaddr")))?,
            port: port
                .map_err(|_| format!("{} must be a port's number", options.name("port")))?
                .unwrap_or(DEFAULT_PORT),
            config: common.clone(),
        };
        if host.name.starts_with('@') {
            return Err(format!("an abstract socket as {} is not supported", options.name("host")));
        }
        host.config.host(host.name.clone()).port(host.port);
        encryption.apply_to(&mut host)?;
        if let Some(password) = options.text("password").map(String::from).or_else(|| host.password_in(&passwords)) {
            host.config.password(password);
        }
        Ok(host)
    };
    (0..count).map(host).collect()
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    pub fn is_loopback(&self) -> bool {
        let is_named_so = self.name == "localhost" || self.name.parse().is_ok_and(|name: IpAddr| name.is_loopback());
        is_named_so && self.address.is_none_or(|address| address.is_loopback())
    }

    fn password_in(&self, passwords: &str) -> Option<String> {
        let name = if self.name == default_host() { "localhost" } else { &self.name };
        let port = self.port.to_string();
        password_file::find(passwords, [name, &port, self.config.get_dbname()?, self.config.get_user()?])
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}
