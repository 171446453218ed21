//! The protocol, and the state of one connection.

use std::io::Write;
use std::net::Shutdown;

use crate::support::{Client, Reply, Request, Server, assert_has, assert_increasing};

#[test]
fn hello_has_what_clients_read() {
    let server = Server::start();
    let mut client = server.client();
    for version in [3, 2] {
        let hello = client.call(format!("HELLO {version} SETNAME app{version}"));
        assert_eq!(matches!(hello, Reply::Map(_)), version == 3);
        assert_eq!(hello.field("proto").int(), version);
        assert_eq!(hello.field("id"), client.call("CLIENT ID"));
        assert_eq!(
            ["mode", "role"].map(|name| hello.field(name).text()),
            ["standalone", "master"]
        );
        assert!(!hello.field("server").text().is_empty());
        assert_eq!(hello.field("version").text().split('.').count(), 3);
        assert_eq!(hello.field("modules").items(), []);
        assert_eq!(
            client.call("CLIENT GETNAME").text(),
            format!("app{version}")
        );
    }
}

#[test]
fn resp3_lasts_until_reset() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline(["HELLO 3", "INCR order"]);
    client.send("GET nothing\r\n");
    assert_eq!(client.try_read_bytes().unwrap(), b"_\r\n");
    for command in ["IDGEN.DECODE 1", "IDGEN.INFO order", "CONFIG GET save"] {
        assert!(matches!(client.call(command), Reply::Map(_)), "{command}");
    }
    client.send("RESET\r\nGET nothing\r\nQUIT\r\nINCR order\r\n");
    assert_eq!(client.rest(), "+RESET\r\n$-1\r\n+OK\r\n");
    assert_eq!(server.client().call("INCR order").id(), 2);
}

#[test]
fn echo_returns_every_byte() {
    let server = Server::start();
    let mut client = server.client();
    let bytes = Vec::from_iter(0..=u8::MAX);
    client.send([b"ECHO", &bytes[..]].encode());
    assert_eq!(
        client.try_read_bytes().unwrap(),
        [b"$256\r\n", &bytes[..], b"\r\n"].concat()
    );
}

#[test]
fn a_request_may_be_cut_at_any_byte() {
    let server = Server::start();
    let mut client = server.client();
    let mut expected = 0;
    for request in ["INCRBY order 1".encode(), b"incr \"order\"\r\n".to_vec()] {
        for cut in 1..request.len() {
            // The PONG shows that the first part has been read by itself.
            client.send([b"PING\r\n", &request[..cut]].concat());
            assert_eq!(client.read().text(), "PONG");
            client.send(&request[cut..]);
            expected += 1;
            assert_eq!(client.read().id(), expected);
        }
    }
}

#[test]
fn a_mixed_pipeline_answers_as_single_commands_would() {
    let script = [
        ["INCR a"; 3],
        ["INCR ab", "INCR a", "INCR A"],
        ["INCRBY a 2"; 3],
        ["GET a", "SET a 5000", "INCR a"],
        ["IDGEN.CREATE few MAX 4", "INCR few", "SET few 0 NX"],
        ["INCRBY few 2"; 3],
        ["INCR few"; 3],
        ["IDGEN.SEG a 2"; 3],
        ["INCRBY a 0", "NONSENSE", "INCR a"],
        ["INCR new", "EXISTS new later", "INCR later"],
        ["SET cold 50 NX", "INCR cold", "GET cold"],
        ["INCR first", "IDGEN.CREATE second START 70", "INCR second"],
        ["MULTI", "INCR never", "DISCARD"],
        ["EXISTS never", "DBSIZE", "PING"],
    ]
    .concat();
    let (one, other) = (Server::start(), Server::start());
    let mut client = one.client();
    let singly: Vec<_> = script.iter().map(|command| client.call(command)).collect();
    assert_eq!(other.client().pipeline(&script), singly);
}

#[test]
fn a_transaction_runs_at_exec_and_in_order() {
    let server = Server::start();
    let mut client = server.client();
    client.call("MULTI").ok();
    for command in [
        "INCR order",
        "IDGEN.SEG order 2",
        "INCRBY order -1",
        "IDGEN.SNOW 2",
        "INCR order",
    ] {
        assert_eq!(client.call(command).text(), "QUEUED");
    }
    assert_eq!(server.client().call("INCR order").id(), 1);
    let reply = client.call("EXEC");
    let [first, batch, refused, snowflakes, last] = reply.items() else {
        panic!("{reply}")
    };
    assert_eq!([first, batch, last].map(Reply::ids).concat(), [2, 3, 4, 5]);
    refused.fails("ERR", "the increment must be at least 1");
    assert_increasing(&snowflakes.ids());
}

#[test]
fn a_client_that_has_finished_writing_gets_its_replies() {
    let server = Server::start();
    let mut socket = Client::socket(server.address()).unwrap();
    socket
        .write_all(b"INCR cold\r\nINCR cold\r\nINCR unfini")
        .unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(Client::over(socket).rest(), ":1\r\n:2\r\n");
}

#[test]
fn a_protocol_error_is_answered_and_ends_the_connection() {
    let server = Server::start();
    for (id, bad) in (1..).zip([
        "*1\r\n:1\r\n".into(),
        "*1\r\n".repeat(8000),
        "ECHO \"open\r\n".into(),
    ]) {
        let mut client = server.client();
        client.send(format!("INCR order\r\n{bad}INCR order\r\n"));
        assert_eq!(client.read().id(), id);
        client.read().fails("ERR", "Protocol error");
        assert_eq!(client.rest(), "");
    }
}

#[test]
fn the_body_of_an_http_request_is_never_run() {
    let server = Server::start();
    for head in ["POST / HTTP/1.1", "Host: localhost", "post /"] {
        let mut client = server.client();
        client.send(format!("{head}\r\n\r\nINCR order\r\n"));
        assert_eq!(client.rest(), "");
    }
    assert_eq!(server.client().call("GET order"), Reply::Nil);
}

#[test]
fn text_in_an_error_cannot_forge_a_reply() {
    let server = Server::start();
    let mut client = server.client();
    let forged = "x\r\n:7\r\n";
    let commands = [
        ("?", "unknown command"),
        ("NONSENSE ?", "unknown command"),
        ("CLIENT ?", "unknown subcommand"),
        ("CONFIG ?", "unknown subcommand"),
        ("HELLO 3 ?", "Syntax error in HELLO option"),
        ("IDGEN.SNOW ?", "unknown layout"),
        ("IDGEN.UUID ?", "unknown UUID version"),
        ("IDGEN.DECODE ?", "is not a UUID or a whole number"),
        ("IDGEN.DECODE 1 ?", "unknown layout"),
        ("IDGEN.RANGE ? 5", "neither Unix milliseconds nor a time"),
        ("IDGEN.CREATE order ?", "is none of START"),
        ("IDGEN.CREATE order FORMAT {n} TZ ?", "time zone"),
    ];
    for (command, cause) in commands {
        let words: Vec<_> = command
            .split(' ')
            .map(|word| word.replace('?', forged))
            .collect();
        client.call(&words[..]).fails("ERR", cause);
        assert_eq!(client.call("PING").text(), "PONG", "{command}");
    }
}

#[test]
fn a_client_can_describe_itself() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    let setup = [
        "SETNAME billing",
        "SETINFO LIB-NAME redis-py",
        "SETINFO lib-ver 8.2",
        "TRACKING ON OPTIN",
    ];
    for subcommand in setup {
        client.call(format!("CLIENT {subcommand}")).ok();
    }
    let (id, other_id) = (
        client.call("CLIENT ID").int(),
        other.call("CLIENT ID").int(),
    );
    assert_ne!(id, other_id);
    let (info, list) = (
        client.call("CLIENT INFO").text(),
        other.call("CLIENT LIST").text(),
    );
    for part in [
        &format!("id={id} "),
        "name=billing",
        "lib-name=redis-py",
        "lib-ver=8.2",
    ] {
        assert_has(&info, part);
        assert_has(&list, part);
    }
    assert_eq!((info.lines().count(), list.lines().count()), (1, 2));
    client
        .call("CLIENT MAINT_NOTIFICATIONS ON")
        .fails("ERR", "unknown subcommand");
}

#[test]
fn unknown_commands_are_logged_with_their_client_at_a_bounded_rate() {
    let mut server = Server::start();
    let mut client = server.client();
    client.call("CLIENT SETNAME billing").ok();
    client.call("CLIENT SETINFO LIB-NAME phpredis").ok();
    client.pipeline(["NONSENSE hunter2"; 100]);
    client.call(["two\nlines"]).fails("ERR", "unknown command");
    client.pipeline((0..100).map(|number| format!("OTHER{number}")));
    server.stop();

    let log = server.log();
    let lines: Vec<_> = log
        .lines()
        .filter(|line| line.contains("unknown command"))
        .collect();
    assert_eq!(lines.len(), 10, "{log}");
    for part in ["NONSENSE", "127.0.0.1:", "billing", "phpredis"] {
        assert!(lines[0].contains(part), "{log}");
    }
    assert!(lines[1].contains("TWO\\nLINES"), "{log}");
    assert!(!log.contains("hunter2"), "{log}");
}
