fn main() -> std::process::ExitCode {
    // A broken invariant must stop the whole node, not one task: a crash only skips IDs.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    idgen::cli::main()
}
