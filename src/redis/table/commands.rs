//! The table itself. In a syntax, `[..]` is optional, `A|B` is a choice and `...` repeats.

use super::Access::{self, Change, Issue, Read};
use super::Group::{self, *};
use super::Overlap::{self, Any, Changes, Draws, Reads};
use super::{Command, Handler, InTransaction, Keys};
use crate::redis::atomic::{Handler as AtomicHandler, commands as atomic, hashes as atomic_hashes};
use crate::redis::cluster::describe as cluster;
use crate::redis::handlers::{
    client, command, connection, decode, deployment, draw, expiring, hashes, keys, kill, options,
    scan, script, server, set, transaction, watch,
};

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    command("incr", 2, draw::incr).does(Issue, Keys::First).overlaps(Draws).fast()
        .atomic(atomic::incr)
        .doc(Ids, "tag", "The tag's next ID. An unknown tag is created, and starts at 1."),
    command("incrby", 3, draw::incrby).does(Issue, Keys::First).overlaps(Draws).fast()
        .atomic(atomic::incrby)
        .doc(Ids, "tag n", "The last of n consecutive IDs, all of them the caller's. With 0 it reads."),
    command("idgen.seg", -2, draw::seg).does(Issue, Keys::First).overlaps(Draws).fast()
        .doc(Ids, "tag [count] [KEY key] [AT time]",
            "The tag's next ID, or an array of them. Works with every kind of tag. A gapless tag needs a KEY."),
    command("hincrby", 4, hashes::hincrby).does(Issue, Keys::First).overlaps(Draws).fast()
        .atomic(atomic_hashes::hincrby)
        .doc(Ids, "key field n", "INCRBY for the tag key:field."),
    eval("evalsha", Change)
        .doc(Scripts, "sha1 numkeys [tag ...] [arg ...]",
            "EVAL for a script that this node has seen. Otherwise the error is NOSCRIPT."),
    eval("eval", Change)
        .doc(Scripts, "script numkeys [tag ...] [arg ...]",
            "Runs a Lua script as one transaction, atomic across all nodes. A tag that it moves \
             becomes STRICT, unless it has just created the tag."),
    command("idgen.snow", -1, draw::snow).does(Issue, Keys::None)
        .doc(Ids, "[layout] [count]",
            "A snowflake, or an array of them. Those wider than 53 bits are strings."),
    command("idgen.uuid", -1, draw::uuid).does(Issue, Keys::None)
        .doc(Ids, "[V7|V4] [count]",
            "A UUID, or an array of them. V7 is the default, and increases on a node."),
    command("increx", -2, expiring::increx).does(Issue, Keys::First).overlaps(Draws).fast()
        .atomic(atomic::increx)
        .doc(Ids, "tag [BYINT n] [EX seconds] [ENX]",
            "An array of what INCRBY answers, and n. The expiry has no effect."),
    command("idgen.decode", -2, decode::decode).does(Read, Keys::AfterKeyword("TAG"))
        .doc(Ids, "id [layout] [TAG tag]",
            "The parts of a snowflake or a UUID, or with TAG the counter behind a scrambled ID."),
    command("idgen.range", -3, decode::range).does(Read, Keys::None)
        .doc(Ids, "from to [layout]",
            "The lowest and highest snowflake of a span of time, both ends included. With V7 as \
             the layout, the same for UUIDs."),

    command("set", -3, set::set).does(Change, Keys::First).overlaps(Changes).atomic(atomic::set)
        .doc(Tags, "tag n [NX|XX]",
            "Raises the tag to n, or creates it. An error if anybody may have been given n."),
    command("setnx", 3, set::setnx).does(Change, Keys::First).overlaps(Changes)
        .atomic(atomic::setnx)
        .doc(Tags, "tag n", "Creates the tag with its floor at n, unless it exists."),
    command("setex", 4, set::setex).does(Change, Keys::First).overlaps(Changes)
        .atomic(atomic::setex)
        .doc(Tags, "tag seconds n", "As SET: tags never expire."),
    command("psetex", 4, set::setex).does(Change, Keys::First).overlaps(Changes)
        .atomic(atomic::setex)
        .doc(Tags, "tag milliseconds n", "As SET: tags never expire."),
    command("mset", -3, set::mset).does(Change, Keys::Alternate).atomic(atomic::mset)
        .doc(Tags, "tag n [tag n ...]", "SET for several tags. If one fails, none is changed."),
    command("msetnx", -3, set::msetnx).does(Change, Keys::Alternate).atomic(atomic::msetnx)
        .doc(Tags, "tag n [tag n ...]", "Creates all of the tags, unless one of them exists."),
    command("get", 2, keys::get).does(Read, Keys::First).overlaps(Reads).atomic(atomic::get)
        .doc(Tags, "tag",
            "The last ID that this node issued, or else the store's max_id; never below the \
             floor."),
    command("mget", -2, keys::mget).does(Read, Keys::All).overlaps(Reads).atomic(atomic::mget)
        .doc(Tags, "tag ...", "GET for several tags."),
    command("exists", -2, keys::exists).does(Read, Keys::All).overlaps(Reads).atomic(atomic::exists)
        .doc(Tags, "tag ...", "How many of these tags exist."),
    command("type", 2, keys::kind).does(Read, Keys::First).overlaps(Reads).atomic(atomic::kind)
        .doc(Tags, "tag", "string, or none if the tag is unknown."),
    command("getex", -2, expiring::getex).does(Read, Keys::First).overlaps(Reads)
        .atomic(atomic::getex)
        .doc(Tags, "tag [EX seconds]", "As GET: tags never expire."),
    command("hget", 3, hashes::hget).does(Read, Keys::First).overlaps(Reads)
        .atomic(atomic_hashes::hget)
        .doc(Tags, "key field", "GET for the tag key:field."),
    command("hmget", -3, hashes::hmget).does(Read, Keys::First).overlaps(Reads)
        .atomic(atomic_hashes::hmget)
        .doc(Tags, "key field ...", "HGET for several fields."),
    command("hexists", 3, hashes::hexists).does(Read, Keys::First).overlaps(Reads)
        .atomic(atomic_hashes::hexists)
        .doc(Tags, "key field", "EXISTS for the tag key:field."),
    command("hset", -4, hashes::hset).does(Change, Keys::First).atomic(atomic_hashes::hset)
        .doc(Tags, "key field n [field n ...]",
            "SET for each tag key:field in turn. Answers how many of them are new."),
    command("hsetnx", 4, hashes::hsetnx).does(Change, Keys::First).overlaps(Changes)
        .atomic(atomic_hashes::hsetnx)
        .doc(Tags, "key field n", "SETNX for the tag key:field."),
    command("scan", -2, scan::scan).does(Read, Keys::None)
        .doc(Tags, "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "A page of the store's tags."),
    command("keys", 2, scan::keys).does(Read, Keys::None)
        .doc(Tags, "pattern", "All of the store's tags that match."),
    command("dbsize", 1, scan::dbsize).does(Read, Keys::None)
        .doc(Tags, "", "The number of tags in the store."),
    expiry("expire"),
    expiry("pexpire"),
    expiry("expireat"),
    expiry("pexpireat"),
    command("persist", 2, set::persist).does(Change, Keys::First).overlaps(Any)
        .atomic(atomic::persist)
        .doc(Tags, "tag", "Answers 0: tags never expire."),
    command("ttl", 2, keys::ttl).does(Read, Keys::First).overlaps(Reads).atomic(atomic::ttl)
        .doc(Tags, "tag", "-1, or -2 if the tag is unknown."),
    command("pttl", 2, keys::ttl).does(Read, Keys::First).overlaps(Reads).atomic(atomic::ttl)
        .doc(Tags, "tag", "-1, or -2 if the tag is unknown."),

    command("multi", 1, transaction::multi).never_queued().overlaps(Any).fast()
        .doc(Transactions, "", "Begins to queue commands."),
    command("exec", 1, transaction::exec).never_queued().overlaps(Any).fast()
        .doc(Transactions, "",
            "Runs the queue in order. Other clients' IDs may fall between its own. After WATCH \
             it is one transaction, and answers nil if a watched tag has moved."),
    command("discard", 1, transaction::discard).never_queued().overlaps(Any).fast()
        .doc(Transactions, "", "Drops the queue, and ends all watches."),
    command("watch", -2, watch::watch).does(Change, Keys::All).never_queued()
        .doc(Transactions, "tag ...",
            "Makes the next EXEC depend on these tags, which become STRICT."),
    command("unwatch", 1, watch::unwatch).fast().atomic(atomic::unwatch)
        .doc(Transactions, "", "Ends all watches."),

    eval("eval_ro", Read)
        .doc(Scripts, "script numkeys [tag ...] [arg ...]", "EVAL for a script that only reads."),
    eval("evalsha_ro", Read)
        .doc(Scripts, "sha1 numkeys [tag ...] [arg ...]", "EVALSHA for a script that only reads."),
    command("script", -2, command::help)
        .doc(Scripts, "", "Manages this node's scripts.").with(&[
        command("script|load", 3, script::load)
            .doc(Scripts, "script", "Keeps a script on this node, and answers with its SHA-1."),
        command("script|exists", -3, script::exists)
            .doc(Scripts, "sha1 ...", "Whether this node has each script."),
        command("script|flush", -2, script::flush)
            .doc(Scripts, "[ASYNC|SYNC]", "Makes this node forget its scripts."),
        help(Scripts, "script|help"),
    ]),

    command("idgen.create", -2, options::create).does(Change, Keys::First).overlaps(Changes)
        .doc(Options,
            "tag [START n] [STEP n] [MAX n] [STRICT] [SCRAMBLE digits] [FORMAT pattern] [TZ zone] \
             [YEARSTART MM-dd] [GAPLESS]",
            "Creates a tag. Repeating it with the same options changes nothing."),
    command("idgen.alter", -3, options::alter).does(Change, Keys::First).overlaps(Changes)
        .doc(Options, "tag [STEP n] [MAX n] [STRICT|BUFFERED]",
            "Changes a tag's options, and answers once every live node uses them."),
    command("idgen.raise", -3, set::raise).does(Change, Keys::First).overlaps(Changes)
        .atomic(atomic::raise)
        .doc(Options, "tag n [AT time]",
            "Makes every later ID higher than n, and is OK if that was so already. Creates the \
             tag."),
    command("idgen.info", -2, options::info).does(Read, Keys::First).overlaps(Reads)
        .doc(Options, "tag [AT time]",
            "A tag's options, its max_id, and what this node holds of it."),

    command("ping", -1, connection::ping).atomic(atomic::ping)
        .doc(Connection, "[message]", "PONG, or the message."),
    command("echo", 2, connection::echo)
        .doc(Connection, "message", "The message, byte for byte."),
    command("hello", -1, connection::hello).before_auth()
        .doc(Connection, "[version] [AUTH user password] [SETNAME name]",
            "Chooses RESP2 or RESP3, and describes the server."),
    command("auth", -2, connection::auth).before_auth()
        .doc(Connection, "[user] password", "Authenticates as a user, or with a shared password."),
    command("acl", -2, command::help)
        .doc(Connection, "", "Describes users.").with(&[
        command("acl|whoami", 2, connection::whoami)
            .doc(Connection, "", "This connection's user."),
        help(Connection, "acl|help"),
    ]),
    command("select", 2, connection::select)
        .doc(Connection, "index", "Takes 0 to 15, which are all one set of tags."),
    command("reset", 1, connection::reset).never_queued().fast().before_auth()
        .doc(Connection, "", "Makes the connection as good as new."),
    command("quit", -1, connection::quit).never_queued().fast().before_auth()
        .doc(Connection, "", "Closes the connection."),
    command("client", -2, command::help)
        .doc(Connection, "", "Describes connections.").with(&[
        command("client|id", 2, client::id)
            .doc(Connection, "", "This connection's number."),
        command("client|setname", 3, client::setname)
            .doc(Connection, "name", "Names this connection."),
        command("client|getname", 2, client::getname)
            .doc(Connection, "", "This connection's name."),
        command("client|setinfo", 4, client::setinfo)
            .doc(Connection, "LIB-NAME|LIB-VER value", "Names the client library."),
        command("client|info", 2, client::info)
            .doc(Connection, "", "Describes this connection."),
        command("client|list", -2, client::list)
            .doc(Connection, "[TYPE type] [ID id]",
                "Describes the user's connections, or all of them to a user with all rights."),
        command("client|kill", -3, kill::kill)
            .doc(Connection, "[ID id] [ADDR address] [USER user] [MAXAGE seconds] [SKIPME YES|NO]",
                "Closes the connections that match, and counts them. It needs all rights."),
        command("client|tracking", -3, client::tracking)
            .doc(Connection, "ON|OFF [option ...]",
                "Is accepted, but no invalidation is ever sent."),
        command("client|caching", 3, client::caching)
            .doc(Connection, "YES|NO", "Is accepted, with no effect."),
        help(Connection, "client|help"),
    ]),

    command("idgen.layouts", 1, deployment::layouts)
        .doc(Server, "",
            "The layouts, with their fields, this node's worker ID and the date on which each \
             runs out."),
    command("idgen.nodes", 1, deployment::nodes)
        .doc(Server, "", "The live nodes, this one first, with worker IDs and clock offsets."),
    command("info", -1, server::info)
        .doc(Server, "[section ...]", "The server's state, with the fields that Redis tools read."),
    command("time", 1, server::time).atomic(atomic::time)
        .doc(Server, "", "The node's clock, in seconds and microseconds."),
    command("role", 1, server::role)
        .doc(Server, "", "Always master."),
    command("config", -2, command::help)
        .doc(Server, "", "Reads settings.").with(&[
        command("config|get", -3, server::config_get)
            .doc(Server, "pattern ...", "The settings that match. No password is among them."),
        help(Server, "config|help"),
    ]),
    command("command", -1, command::info)
        .doc(Server, "", "Describes the commands.").with(&[
        command("command|count", 2, command::count)
            .doc(Server, "", "The number of commands."),
        command("command|info", -2, command::info)
            .doc(Server, "[name ...]", "Commands' arities and flags."),
        command("command|docs", -2, command::docs)
            .doc(Server, "[name ...]", "Commands' syntax, from which redis-cli makes its hints."),
        command("command|getkeys", -3, command::getkeys)
            .doc(Server, "command [arg ...]", "The keys of that request."),
        help(Server, "command|help"),
    ]),

    command("cluster", -2, command::help)
        .doc(Cluster, "", "Describes the cluster.").with(&[
        command("cluster|slots", 2, cluster::slots)
            .doc(Cluster, "", "Each range of slots, with its node."),
        command("cluster|shards", 2, cluster::shards)
            .doc(Cluster, "", "Each node, with its ranges of slots."),
        command("cluster|nodes", 2, cluster::nodes)
            .doc(Cluster, "", "The same, as one line of text for each node."),
        command("cluster|info", 2, cluster::info)
            .doc(Cluster, "", "How many nodes and slots there are. The state is always ok."),
        command("cluster|myid", 2, cluster::myid)
            .doc(Cluster, "", "This node's name in the cluster, which comes from its address."),
        command("cluster|keyslot", 3, cluster::keyslot)
            .doc(Cluster, "key", "The key's slot."),
        help(Cluster, "cluster|help"),
    ]),
    command("readonly", 1, cluster::read_mode).fast()
        .doc(Cluster, "", "Is accepted, with no effect: every node is a master."),
    command("readwrite", 1, cluster::read_mode).fast()
        .doc(Cluster, "", "Is accepted, with no effect."),

    refused("del", -2, Keys::All, "tag ..."),
    refused("unlink", -2, Keys::All, "tag ..."),
    refused("decr", 2, Keys::First, "tag"),
    refused("decrby", 3, Keys::First, "tag n"),
    refused("getset", 3, Keys::First, "tag n"),
    refused("getdel", 2, Keys::First, "tag"),
    refused("rename", 3, Keys::First, "tag name"),
    refused("flushdb", -1, Keys::None, ""),
    refused("flushall", -1, Keys::None, ""),
];

/// Not a command, but what an HTTP request comes to.
pub static HTTP_REQUEST: Command = command("post", -1, connection::hang_up)
    .never_queued()
    .before_auth();

/// A command that touches no tag, unless [`Command::does`] says otherwise.
const fn command(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command {
        name,
        arity,
        access: Access::Connection,
        keys: Keys::None,
        handler,
        subcommands: &[],
        in_transaction: InTransaction::Refused,
        overlap: Overlap::None,
        never_queued: false,
        before_auth: false,
        fast: false,
        group: Server,
        syntax: "",
        summary: "",
    }
}

const fn eval(name: &'static str, access: Access) -> Command {
    Command {
        in_transaction: InTransaction::Script,
        overlap: Overlap::Scripts,
        ..command(name, -3, script::eval).does(access, Keys::Counted)
    }
}

const fn expiry(name: &'static str) -> Command {
    command(name, -3, set::expire)
        .atomic(atomic::expire)
        .overlaps(Any)
        .does(Change, Keys::First)
        .doc(
            Tags,
            "tag time [NX|XX|GT|LT]",
            "Answers 0: tags never expire.",
        )
}

const fn refused(name: &'static str, arity: i32, keys: Keys, syntax: &'static str) -> Command {
    command(name, arity, keys::refuse)
        .atomic(atomic::refuse)
        .does(Change, keys)
        .doc(
            Refused,
            syntax,
            "Answers an error: it could issue IDs twice.",
        )
}

const fn help(group: Group, name: &'static str) -> Command {
    command(name, 2, command::help).doc(group, "", "Lists the subcommands.")
}

impl Command {
    const fn does(mut self, access: Access, keys: Keys) -> Self {
        self.access = access;
        self.keys = keys;
        self
    }

    const fn doc(mut self, group: Group, syntax: &'static str, summary: &'static str) -> Self {
        self.group = group;
        self.syntax = syntax;
        self.summary = summary;
        self
    }

    const fn with(mut self, subcommands: &'static [Command]) -> Self {
        self.subcommands = subcommands;
        self
    }

    const fn atomic(mut self, handler: AtomicHandler) -> Self {
        self.in_transaction = InTransaction::Handler(handler);
        self
    }

    const fn overlaps(mut self, overlap: Overlap) -> Self {
        self.overlap = overlap;
        self
    }

    const fn never_queued(mut self) -> Self {
        self.never_queued = true;
        self
    }

    const fn before_auth(mut self) -> Self {
        self.before_auth = true;
        self
    }

    const fn fast(mut self) -> Self {
        self.fast = true;
        self
    }
}
