//! Every setting, with its flag, its variable, its default and its help. The file has the same
//! names, with underscores.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum, value_parser};
use jiff::SignedDuration;

use crate::failover::Replication;
use crate::model::Site;
use crate::net::Address;
use crate::node::slots::Endpoint;
use crate::snowflake::OnRollback;
use crate::store::Table;
use crate::store::sql::Hazard;

/// The settings that every subcommand takes. The rest matter only to a node.
pub const STORE_HEADING: &str = "Store";

/// URLs are plain text here, since clap would quote a bad one, password and all.
#[derive(Args, Clone)]
pub struct Flags {
    /// A TOML file of settings; conf/idgen.toml shows them all
    #[arg(long, value_name = "FILE", help_heading = STORE_HEADING)]
    pub config: Option<PathBuf>,
    /// Where tags are kept: a sqlite://, postgres:// or mysql:// URL, prepared by `idgen init`
    /// [default: an SQLite file in $XDG_DATA_HOME/idgen]
    #[arg(long, value_name = "URL", help_heading = STORE_HEADING)]
    pub store: Option<String>,
    /// Coordinate nodes through etcd, as in etcd://e1:2379,e2:2379/idgen [default: the store]
    #[arg(long, value_name = "URL", help_heading = STORE_HEADING)]
    pub coordinator: Option<String>,
    /// The table that holds the counters
    #[arg(long, default_value = "idgen", help_heading = STORE_HEADING)]
    #[arg(value_parser = tables())]
    pub table: Table,
    /// This deployment's share of the IDs, among several that share nothing; fixed by `idgen init`
    #[arg(long, value_name = "INDEX/COUNT", default_value = "0/1", help_heading = STORE_HEADING)]
    pub site: Site,
    /// Accept a database setting with which it can forget a commit, and so repeat IDs
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = STORE_HEADING)]
    #[arg(value_parser = hazards())]
    pub allow_unsafe: Vec<Hazard>,

    /// Whether a promoted replica of the database has every commit. If it is synchronous, a node
    /// that is silent after a failover does not put the store in doubt
    #[arg(long, value_name = "KIND", default_value = "asynchronous")]
    #[arg(value_parser = replication(), help_heading = STORE_HEADING)]
    pub replication: Replication,

    /// Where to serve the Redis protocol: HOST:PORT or unix:PATH; may be repeated
    #[arg(
        long,
        value_name = "ADDRESS",
        value_delimiter = ',',
        default_value = "127.0.0.1:6379",
        help_heading = "Access"
    )]
    pub listen: Vec<Address>,
    /// Where to serve IDs over HTTP, with Leaf's and Tinyid's routes too [default: nowhere]
    #[arg(long, value_name = "ADDRESS", help_heading = "Access")]
    pub api: Option<Address>,
    /// The user that a request to --api acts as if it has no password, as Leaf's callers have none
    #[arg(long, value_name = "USER", help_heading = "Access")]
    pub api_anonymous: Option<String>,
    /// Where to serve cluster clients, which need no balancer [default: nowhere]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Access")]
    pub cluster: Option<Address>,
    /// The address by which clients reach this node's cluster port [default: that of --cluster]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Access")]
    pub advertise: Option<Endpoint>,
    /// Where to serve /healthz, /readyz, /metrics and the status page [default: nowhere]
    #[arg(long, value_name = "ADDRESS", help_heading = "Access")]
    pub http: Option<Address>,
    /// A password for clients. Other users can see flags, so prefer the variable or a file
    #[arg(long, help_heading = "Access")]
    pub password: Option<String>,
    /// A file of passwords, one a line, any of which is accepted; SIGHUP rereads it
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub password_file: Option<PathBuf>,
    /// Listen beyond loopback without a password
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub no_password: bool,
    /// Serve TLS with this PEM certificate chain; SIGHUP rereads it
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub tls_key: Option<PathBuf>,
    /// Require of clients a certificate that this PEM authority signed
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub tls_client_ca: Option<PathBuf>,

    /// Whether INCR creates an unknown tag
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    #[arg(help_heading = "IDs")]
    pub auto_create: bool,
    /// The layout of IDGEN.SNOW when none is named
    #[arg(
        long,
        value_name = "NAME",
        default_value = "standard",
        help_heading = "IDs"
    )]
    pub default_layout: String,
    /// What snowflakes do when the clock falls more than 10 seconds behind
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "refuse",
        help_heading = "IDs"
    )]
    pub on_clock_rollback: OnRollback,

    /// The most IDs in one reply
    #[arg(long, value_name = "N", default_value = "100000")]
    #[arg(value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    pub max_count: u32,
    /// How far one SET or INCRBY may move a tag that exists; IDGEN.RAISE may go further
    #[arg(long, value_name = "N", default_value = "1000000000000")]
    #[arg(value_parser = value_parser!(u64).range(1..), help_heading = "Limits")]
    pub max_jump: u64,
    /// The most clients at once
    #[arg(long, value_name = "N", default_value = "10000")]
    #[arg(value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    pub max_connections: u32,
    /// The most connections that a node opens to its store
    #[arg(long, value_name = "N", default_value = "4")]
    #[arg(value_parser = value_parser!(u16).range(2..), help_heading = "Limits")]
    pub max_store_connections: u16,
    /// The most tags in memory; past it, idle ones are dropped, and reload on use
    #[arg(long, value_name = "N", default_value = "1000000")]
    #[arg(value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    pub max_tags: u32,
    /// The most unprocessed input and queued MULTI of one connection
    #[arg(
        long,
        value_name = "SIZE",
        default_value = "128 MiB",
        help_heading = "Limits"
    )]
    pub max_input: ByteSize,
    /// The same for all connections together; past it, the largest is closed
    #[arg(
        long,
        value_name = "SIZE",
        default_value = "1 GiB",
        help_heading = "Limits"
    )]
    pub max_total_input: ByteSize,

    /// How many threads serve clients; 0 is one for each core
    #[arg(long, value_name = "N", default_value = "0")]
    #[arg(value_parser = value_parser!(u16).range(..=1024), help_heading = "Process")]
    pub threads: u16,
    /// How long to go on serving after SIGTERM, with /readyz failing, so that a balancer can notice
    #[arg(
        long,
        value_name = "TIME",
        default_value = "0s",
        help_heading = "Process"
    )]
    pub shutdown_delay: SignedDuration,
    /// The least severe messages to log
    #[arg(
        long,
        value_name = "LEVEL",
        default_value = "info",
        help_heading = "Process"
    )]
    pub log_level: LogLevel,
    /// How logs are written to standard error
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Process"
    )]
    pub log_format: LogFormat,
}

/// The least severe messages that are logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn replication() -> impl TypedValueParser<Value = Replication> {
    PossibleValuesParser::new(["asynchronous", "synchronous"]).map(|name| {
        if name.eq_ignore_ascii_case("synchronous") {
            Replication::Synchronous
        } else {
            Replication::Asynchronous
        }
    })
}

impl Flags {
    /// The flags alone, each with its `IDGEN_*` variable, usable before or after a subcommand.
    pub fn command() -> clap::Command {
        Self::augment_args(clap::Command::new("idgen")).mut_args(|flag| {
            let variable = format!("IDGEN_{}", flag.get_id().as_str().to_uppercase());
            let takes_value = flag.get_action().takes_values();
            flag.env(variable)
                .hide_env_values(true)
                .ignore_case(takes_value)
                .global(true)
        })
    }
}

fn hazards() -> impl TypedValueParser<Value = Hazard> {
    PossibleValuesParser::new(Hazard::ALL.map(Hazard::name))
        .try_map(|name| name.to_lowercase().parse::<Hazard>())
}

fn tables() -> impl TypedValueParser<Value = Table> {
    let tables = [
        PossibleValue::new("idgen").help("idgen's own `IdGen`"),
        PossibleValue::new("leaf")
            .help("An existing `leaf_alloc`, shared with running Leaf servers"),
    ];
    PossibleValuesParser::new(tables).try_map(|name| name.to_lowercase().parse::<Table>())
}
