//! The `bearerd` command.

fn main() -> std::process::ExitCode {
    bearerd::cli::main()
}
