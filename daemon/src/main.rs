//! The `bearerd` command.

fn main() -> std::process::ExitCode {
    // Asked here, since packaging/release gives this feature to the binary alone.
    if cfg!(target_feature = "crt-static") {
        bearerd::avoid_nss_modules();
    }
    bearerd::cli::main()
}
