//! Flags, variables and the file.

use crate::support::{Idgen, Server, assert_has};

#[track_caller]
fn assert_max_count(server: &Server, most: usize) {
    let mut client = server.client();
    assert_eq!(
        client.call(format!("IDGEN.UUID {most}")).items().len(),
        most
    );
    client
        .call(format!("IDGEN.UUID {}", most + 1))
        .fails("ERR", &most.to_string());
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let file = Idgen::new().config("max_count = 11\nauto_create = false");
    let variable = file.clone().env("IDGEN_MAX_COUNT", "22");
    let flag = variable.clone().flags("--max-count 33");
    for (idgen, most) in [(file, 11), (variable, 22), (flag, 33)] {
        let server = idgen.start();
        assert_max_count(&server, most);
        server
            .client()
            .call("INCR order")
            .fails("ERR", "IDGEN.CREATE");
    }
}

#[test]
fn a_flag_that_gives_the_default_still_beats_the_file() {
    let server = Idgen::new()
        .config("auto_create = false")
        .flags("--auto-create true")
        .start();
    assert_eq!(server.client().call("INCR order").id(), 1);
}

#[test]
fn a_variable_can_name_the_file() {
    let idgen = Idgen::new();
    let file = idgen.write("idgen.toml", "max_count = 11");
    assert_max_count(&idgen.env("IDGEN_CONFIG", file).start(), 11);
}

#[test]
fn a_file_from_a_windows_editor_is_read() {
    assert_max_count(
        &Idgen::new()
            .config("\u{feff}max_count = 11\r\n\r\n# Größe\r\nthreads = 1\r\n")
            .start(),
        11,
    );
}

#[test]
fn values_may_be_in_any_letter_case() {
    let settings = [
        ("default_layout", "JS"),
        ("on_clock_rollback", "REFUSE"),
        ("log_level", "Info"),
        ("log_format", "Json"),
        ("table", "IdGen"),
        ("allow_unsafe", "FSYNC-OFF"),
        ("max_input", "64mib"),
    ];
    let file = settings
        .map(|(key, value)| format!("{key} = '{value}'\n"))
        .concat();
    let flags = settings
        .map(|(key, value)| format!("--{} {value} ", key.replace('_', "-")))
        .concat();
    let variables = settings.iter().fold(
        Idgen::new().env("IDGEN_AUTO_CREATE", "True"),
        |idgen, (key, value)| idgen.env(&format!("IDGEN_{}", key.to_uppercase()), value),
    );
    for idgen in [
        Idgen::new().config(&file),
        Idgen::new().flags(&flags),
        variables,
    ] {
        let server = idgen.start();
        assert!(server.client().call("IDGEN.SNOW").int() > 0);
        assert!(server.log().starts_with('{'));
    }
}

#[test]
fn a_bad_file_is_refused_with_the_place() {
    let cases = [
        ("max_cuont = 5", "max_cuont"),
        ("threads = 1\nmax_count = 'many'", "max_count"),
        ("threads = 1\n\nmax_count =", "line 3"),
        ("on_clock_rollback = 'panic'", "refuse"),
        ("[[tags]]\nmatch = 'a*'\nstrcit = true", "strcit"),
        ("[[tags]]\nstrict = true", "match"),
        ("[[tags]]\nmatch = 'a*'\nstep = 0", "STEP"),
    ];
    for (text, place) in cases {
        assert_has(Idgen::new().config(text).refusal(), place);
    }
    assert_has(
        Idgen::new().flags("--config nowhere.toml").refusal(),
        "nowhere.toml",
    );
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_name() {
    let settings = [
        ("threads", "many"),
        ("max-count", "0"),
        ("max-connections", "0"),
        ("max-tags", "0"),
        ("max-input", "0"),
        ("max-total-input", "lots"),
        ("shutdown-delay", "soon"),
        ("site", "3/3"),
        ("listen", "no-port"),
        ("log-level", "loud"),
    ];
    for (name, value) in settings {
        let refusal = Idgen::new().flag(&format!("--{name}"), value).refusal();
        assert_has(refusal.replace('_', "-"), name);
    }
}
