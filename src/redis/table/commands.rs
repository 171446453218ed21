//! The table itself. In a syntax, `[..]` is optional, `A|B` is a choice and `...` repeats.

use super::Group::{self, *};
use super::{Command, Mode, docs};
use crate::redis::call::{Call, Handled};
use crate::redis::handlers::{
    client, connection, decode, draw, info, keys, options, scan, snowflakes, transaction, uuids,
};

type Handler = fn(&mut Call<'_>) -> Handled;

const fn command(
    group: Group,
    name: &'static str,
    arity: i32,
    syntax: &'static str,
    handler: Handler,
    summary: &'static str,
) -> Command {
    Command {
        name,
        arity,
        syntax,
        summary,
        group,
        subcommands: &[],
        handler,
        mode: Mode::Plain,
        before_auth: false,
    }
}

const fn expiry(name: &'static str) -> Command {
    command(
        Keys,
        name,
        -3,
        "tag time [NX|XX|GT|LT]",
        keys::expire,
        "Answers 0: tags never expire.",
    )
}

const fn refused(name: &'static str, arity: i32, syntax: &'static str) -> Command {
    command(
        Refused,
        name,
        arity,
        syntax,
        keys::refuse,
        "Answers an error: it could issue IDs twice.",
    )
}

const fn help(group: Group, name: &'static str) -> Command {
    command(group, name, 2, "", docs::help, "Lists the subcommands.")
}

impl Command {
    const fn draw(self) -> Self {
        Self {
            mode: Mode::Draw,
            ..self
        }
    }

    const fn immediate(self) -> Self {
        Self {
            mode: Mode::Immediate,
            ..self
        }
    }

    const fn before_auth(self) -> Self {
        Self {
            before_auth: true,
            ..self
        }
    }

    const fn with(self, subcommands: &'static [Command]) -> Self {
        Self {
            subcommands,
            ..self
        }
    }
}

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    command(Ids, "incr", 2, "tag", draw::incr,
        "The tag's next ID. An unknown tag is created, and starts at 1.").draw(),
    command(Ids, "incrby", 3, "tag n", draw::incrby,
        "The last of n consecutive IDs, all of them the caller's.").draw(),
    command(Ids, "idgen.seg", -2, "tag [count]", draw::seg,
        "The tag's next ID, or an array of them. Works with every kind of tag.").draw(),
    command(Ids, "idgen.snow", -1, "[layout] [count]", snowflakes::snow,
        "A snowflake, or an array of them. Those wider than 53 bits are strings."),
    command(Ids, "idgen.uuid", -1, "[V7|V4] [count]", uuids::uuid,
        "A UUID, or an array of them. V7 is the default, and increases on a node."),
    command(Ids, "idgen.decode", -2, "id [layout] [TAG tag]", decode::decode,
        "The parts of a snowflake or a UUID, or with TAG the counter behind a scrambled ID."),
    command(Ids, "idgen.range", -3, "from to [layout]", decode::range,
        "The lowest and highest snowflake of a span of time: RFC 3339 or Unix milliseconds, both ends included."),

    command(Keys, "set", -3, "tag n [NX|XX]", keys::set,
        "Creates the tag or raises its floor: every later ID, on any live node, is above n."),
    command(Keys, "setnx", 3, "tag n", keys::setnx, "Creates the tag with its floor at n, unless it exists."),
    command(Keys, "setex", 4, "tag seconds n", keys::setex, "As SET: tags never expire."),
    command(Keys, "psetex", 4, "tag milliseconds n", keys::setex, "As SET: tags never expire."),
    command(Keys, "get", 2, "tag", keys::get,
        "The last ID that this node issued, or else the store's max_id; never below the floor."),
    command(Keys, "mget", -2, "tag ...", keys::mget, "GET for several tags."),
    command(Keys, "exists", -2, "tag ...", keys::exists, "How many of these tags exist."),
    command(Keys, "type", 2, "tag", keys::kind, "string, or none if the tag is unknown."),
    command(Keys, "scan", -2, "cursor [MATCH pattern] [COUNT count] [TYPE type]", scan::scan, "A page of the store's tags."),
    command(Keys, "keys", 2, "pattern", scan::keys, "All of the store's tags that match."),
    command(Keys, "dbsize", 1, "", scan::dbsize, "The number of tags in the store."),
    expiry("expire"), expiry("pexpire"), expiry("expireat"), expiry("pexpireat"),
    command(Keys, "persist", 2, "tag", keys::persist, "Answers 0: tags never expire."),
    command(Keys, "ttl", 2, "tag", keys::ttl, "-1, or -2 if the tag is unknown."),
    command(Keys, "pttl", 2, "tag", keys::ttl, "-1, or -2 if the tag is unknown."),

    command(Transactions, "multi", 1, "", transaction::multi, "Begins to queue commands.").immediate(),
    command(Transactions, "exec", 1, "", transaction::exec,
        "Runs the queue in order. Other clients' IDs may fall between its own.").immediate(),
    command(Transactions, "discard", 1, "", transaction::discard, "Drops the queue.").immediate(),

    command(Options, "idgen.create", -2,
        "tag [START n] [STEP n] [MAX n] [STRICT] [SCRAMBLE digits] [FORMAT pattern] [TZ zone]", options::create,
        "Creates a tag. Repeating it with the same options changes nothing."),
    command(Options, "idgen.alter", -3, "tag [STEP n] [MAX n] [STRICT|BUFFERED]", options::alter,
        "Changes a tag's options, and answers once every live node uses them."),
    command(Options, "idgen.raise", 3, "tag n", keys::raise,
        "Makes every later ID higher than n, and is OK if that was so already. Creates the tag."),
    command(Options, "idgen.info", 2, "tag", options::info, "A tag's options, its max_id, and what this node holds of it."),

    command(Connection, "ping", -1, "[message]", connection::ping, "PONG, or the message."),
    command(Connection, "echo", 2, "message", connection::echo, "The message, byte for byte."),
    command(Connection, "hello", -1, "[version] [AUTH user password] [SETNAME name]", connection::hello,
        "Chooses RESP2 or RESP3, and describes the server.").before_auth(),
    command(Connection, "auth", -2, "[user] password", connection::auth,
        "Authenticates. The user name is ignored.").before_auth(),
    command(Connection, "select", 2, "index", connection::select, "Takes 0 to 15, which are all one set of tags."),
    command(Connection, "reset", 1, "", connection::reset, "Makes the connection as good as new.").immediate().before_auth(),
    command(Connection, "quit", -1, "", connection::quit, "Closes the connection.").immediate().before_auth(),
    command(Connection, "client", -2, "", docs::help, "Describes connections.").with(&[
        command(Connection, "client|id", 2, "", client::id, "This connection's number."),
        command(Connection, "client|setname", 3, "name", client::setname, "Names this connection."),
        command(Connection, "client|getname", 2, "", client::getname, "This connection's name."),
        command(Connection, "client|setinfo", 4, "LIB-NAME|LIB-VER value", client::setinfo, "Names the client library."),
        command(Connection, "client|info", 2, "", client::info, "Describes this connection."),
        command(Connection, "client|list", -2, "[TYPE type] [ID id]", client::list, "Describes every connection."),
        command(Connection, "client|tracking", -3, "ON|OFF [option ...]", client::tracking,
            "Is accepted, but no invalidation is ever sent."),
        command(Connection, "client|caching", 3, "YES|NO", client::caching, "Is accepted, with no effect."),
        help(Connection, "client|help"),
    ]),

    command(Server, "idgen.layouts", 1, "", info::layouts,
        "The layouts, with their fields, this node's worker ID and the date on which each runs out."),
    command(Server, "idgen.nodes", 1, "", info::nodes, "The live nodes, this one first, with worker IDs and clock offsets."),
    command(Server, "info", -1, "[section ...]", info::info, "The server's state, with the fields that Redis tools read."),
    command(Server, "time", 1, "", info::time, "The node's clock, in seconds and microseconds."),
    command(Server, "role", 1, "", info::role, "Always master."),
    command(Server, "cluster", -2, "subcommand ...", info::cluster, "Answers an error: this is not Redis Cluster."),
    command(Server, "config", -2, "", docs::help, "Reads settings.").with(&[
        command(Server, "config|get", -3, "pattern ...", info::config, "The settings that match. No password is among them."),
        help(Server, "config|help"),
    ]),
    command(Server, "command", -1, "", docs::info, "Describes the commands.").with(&[
        command(Server, "command|count", 2, "", docs::count, "The number of commands."),
        command(Server, "command|info", -2, "[name ...]", docs::info, "Commands' arities and flags."),
        command(Server, "command|docs", -2, "[name ...]", docs::docs, "Commands' syntax, from which redis-cli makes its hints."),
        help(Server, "command|help"),
    ]),

    refused("del", -2, "tag ..."), refused("unlink", -2, "tag ..."), refused("decr", 2, "tag"),
    refused("decrby", 3, "tag n"), refused("getset", 3, "tag n"), refused("getdel", 2, "tag"),
    refused("rename", 3, "tag name"), refused("flushdb", -1, ""), refused("flushall", -1, ""),
];

/// Not a command, but what an HTTP request comes to.
pub static HTTP: Command = command(Refused, "post", -1, "", connection::hang_up, "")
    .immediate()
    .before_auth();
