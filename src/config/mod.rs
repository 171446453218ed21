//! From flags, `IDGEN_*` variables and a TOML file, in that order of precedence, to the settings
//! that each module defines.

mod cluster;
mod file;
mod flags;
mod passwords;
mod users;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::{ArgMatches, FromArgMatches};
pub use cluster::Cluster;
pub use file::File;
pub use flags::{Flags, LogFormat, LogLevel, STORE_HEADING};
use passwords::PasswordSource;
pub use users::AccountSource;

use crate::model::Catalog;
use crate::net::{Address, TlsFiles};
use crate::store::etcd::EtcdUrl;
use crate::store::sql::{self, StoreUrl};
use crate::{issue, node, redis, segment, snowflake};

/// The settings that `CONFIG GET` leaves out, since they may hold a password.
const SECRET: [&str; 3] = ["password", "store", "coordinator"];

/// Every setting of the program, parsed and checked.
pub struct Config {
    pub store: sql::Settings,
    /// Set if no store was named: the one file that is created unasked.
    default_store: Option<PathBuf>,
    pub coordinator: Option<EtcdUrl>,
    pub node: node::Settings,
    pub issuing: issue::Settings,
    pub redis: redis::Settings,
    pub max_connections: usize,
    pub listen: Vec<Address>,
    pub api: Option<Address>,
    pub api_anonymous: Option<String>,
    pub cluster: Option<Cluster>,
    pub http: Option<Address>,
    pub accounts: AccountSource,
    no_password: bool,
    pub tls: Option<TlsFiles>,
    /// 0 is one for each core.
    pub threads: usize,
    pub shutdown_delay: Duration,
    pub log_level: LogLevel,
    pub log_format: LogFormat,
}

impl Config {
    /// Parses the process's arguments with `command`, which must have been built on
    /// [`Flags::command`].
    pub fn load(command: clap::Command) -> anyhow::Result<(Self, ArgMatches)> {
        let parse = |command: clap::Command| {
            command
                .try_get_matches()
                .map_err(|error| anyhow!("{}; see `idgen --help`", one_line(&error)))
        };
        let path = parse(command.clone())?.remove_one::<PathBuf>("config");
        let file = path.map_or_else(|| Ok(File::default()), |path| File::read(&path))?;
        let matches = parse(
            file.defaults
                .iter()
                .fold(command, |command, (key, values)| {
                    command.mut_arg(key, |flag| flag.default_values(values))
                }),
        )?;
        Ok((Self::new(&matches, file)?, matches))
    }

    fn new(matches: &ArgMatches, file: File) -> anyhow::Result<Self> {
        let flags = Flags::from_arg_matches(matches)?;
        let (url, default_store) = match &flags.store {
            Some(url) => (url.parse().context("--store")?, None),
            None => default_store().map(|path| (StoreUrl::sqlite(&path), Some(path)))?,
        };
        let segments = segment::Settings {
            auto_create: flags.auto_create,
            rules: file.rules,
            max_jump: flags.max_jump,
            max_tags: flags.max_tags as usize,
            site: flags.site,
            table: flags.table,
        };
        let node = node::Settings {
            segments,
            snowflakes: snowflake::Settings {
                catalog: Catalog::new(&file.layouts, &flags.default_layout)?,
                on_rollback: flags.on_clock_rollback,
            },
            replication: flags.replication,
        };
        node.validate()?;
        let tls = match (flags.tls_cert, flags.tls_key, flags.tls_client_ca) {
            (Some(certificate), Some(key), client_authority) => Some(TlsFiles {
                certificate,
                key,
                client_authority,
            }),
            (None, None, None) => None,
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        };
        let bytes = |size: bytesize::ByteSize| size.as_u64() as usize;
        let longest_command = crate::resp::Limits::Authenticated.bytes();
        ensure!(
            bytes(flags.max_input.min(flags.max_total_input)) >= longest_command,
            "--max-input and --max-total-input are at least 64 KiB, the size of one command"
        );
        ensure!(
            !flags.listen.is_empty(),
            "listen needs at least one address"
        );
        Ok(Self {
            store: sql::Settings {
                url,
                table: flags.table,
                allow_unsafe: flags.allow_unsafe,
                connections: flags.max_store_connections.into(),
            },
            default_store,
            coordinator: flags
                .coordinator
                .map(|url| url.parse())
                .transpose()
                .context("--coordinator")?,
            node,
            issuing: issue::Settings {
                max_count: flags.max_count.into(),
            },
            max_connections: flags.max_connections as usize,
            redis: redis::Settings {
                max_input_bytes: bytes(flags.max_input),
                max_total_input_bytes: bytes(flags.max_total_input),
                shown: shown(matches),
            },
            listen: flags.listen,
            api: flags.api,
            api_anonymous: flags.api_anonymous,
            cluster: Cluster::new(flags.cluster, flags.advertise)?,
            http: flags.http,
            accounts: AccountSource {
                shared: PasswordSource {
                    given: flags.password,
                    file: flags.password_file,
                },
                users: file.users,
                config_file: flags.config,
            },
            no_password: flags.no_password,
            tls,
            threads: flags.threads.into(),
            shutdown_delay: flags
                .shutdown_delay
                .try_into()
                .ok()
                .context("--shutdown-delay cannot be negative")?,
            log_level: flags.log_level,
            log_format: flags.log_format,
        })
    }

    /// The default store's path, if that is the store and it has yet to be created.
    pub fn missing_default_store(&self) -> Option<&Path> {
        self.default_store.as_deref().filter(|path| !path.exists())
    }

    /// A node that other machines can reach is no longer a trial, so it needs what a trial does
    /// not.
    pub fn check_exposure(&self) -> anyhow::Result<()> {
        ensure!(
            !(self.no_password && self.accounts.is_set()),
            "--no-password contradicts the password that is set; drop one"
        );
        if let Some(name) = &self.api_anonymous {
            ensure!(self.api.is_some(), "--api-anonymous needs --api");
            ensure!(
                self.accounts.users.contains_key(name),
                "--api-anonymous names no user; add [users.{name}] to the configuration"
            );
        }
        let Some(address) = self
            .listen
            .iter()
            .chain(&self.api)
            .chain(self.cluster.as_ref().map(|cluster| &cluster.listen))
            .chain(&self.http)
            .find(|address| !address.is_local())
        else {
            return Ok(());
        };
        ensure!(
            self.default_store.is_none(),
            "{address} is beyond loopback, so the store must be named, lest a lost folder \
             restart the counters; run `idgen init --store URL`, and pass the same --store here"
        );
        ensure!(
            self.accounts.is_set() || self.no_password,
            "{address} is beyond loopback, so it needs a password; set IDGEN_PASSWORD or \
             --password-file, or pass --no-password"
        );
        Ok(())
    }
}

/// It does not depend on the working directory, so a `cd` cannot restart a counter.
fn default_store() -> anyhow::Result<PathBuf> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let data = std::env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(absolute);
    let data = data.or_else(|| Some(std::env::home_dir().filter(absolute)?.join(".local/share")));
    Ok(data
        .context("there is no home folder for the default store; pass --store")?
        .join("idgen/idgen.db"))
}

fn shown(matches: &ArgMatches) -> Vec<(String, String)> {
    let flags = Flags::command();
    let names = flags
        .get_arguments()
        .map(|flag| flag.get_id().as_str())
        .filter(|name| !SECRET.contains(name));
    let value = |name| {
        matches
            .get_raw(name)
            .into_iter()
            .flatten()
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
    };
    names
        .map(|name| (name.into(), value(name).join(",")))
        .collect()
}

/// Clap's complaint, without its usage, and without any URL that it quotes, which may hold a
/// password.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words = lines.flat_map(str::split_whitespace).skip(1);
    words
        .map(|word| if word.contains("://") { "<URL>" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}
