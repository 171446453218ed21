fn main() -> std::process::ExitCode {
    idgen::cli::main()
}
