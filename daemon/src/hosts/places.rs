//! Where each host's files are.

use std::env::{self, consts::OS};
use std::fs;
use std::path::{self, PathBuf};

use bearerd_proto::{Error, Result, tidy};

use super::host::Host;

/// The files that `host` may read for every project. Of those that exist, the first counts most.
pub fn of_user(host: Host) -> Result<Vec<PathBuf>> {
    let home = env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| Error::setup("there is no home folder").remedy("set HOME"))?;
    let folder = |variable, usual: &str| given(variable).unwrap_or_else(|| home.join(usual));
    let applications = match OS {
        "macos" => home.join("Library/Application Support"),
        "windows" => folder("APPDATA", r"AppData\Roaming"),
        _ => folder("XDG_CONFIG_HOME", ".config"),
    };
    let files: Vec<PathBuf> = match host {
        Host::ClaudeCode => vec![folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
        Host::Codex => vec![folder("CODEX_HOME", ".codex").join("config.toml")],
        Host::ClaudeDesktop => {
            // The MSIX package on Windows has a private copy of AppData.
            let packages = folder("LOCALAPPDATA", "AppData/Local").join("Packages");
            let packages = fs::read_dir(packages).into_iter().flatten().flatten();
            let own = packages.filter(|it| it.file_name().to_string_lossy().starts_with("Claude_"));
            let roots = own.map(|it| it.path().join("LocalCache/Roaming")).chain([applications]);
            roots.map(|root| root.join("Claude/claude_desktop_config.json")).collect()
        }
        Host::Cursor => vec![home.join(".cursor/mcp.json")],
        Host::Vscode => ["Code", "Code - Insiders"]
            .map(|edition| applications.join(edition).join("User/mcp.json"))
            .into(),
        Host::Gemini => vec![folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json")],
        Host::Opencode => {
            let folder = folder("XDG_CONFIG_HOME", ".config").join("opencode");
            let usual =
                ["opencode.json", "opencode.jsonc", "config.json"].map(|it| folder.join(it));
            given("OPENCODE_CONFIG").into_iter().chain(usual).collect()
        }
    };
    // Put together again, each has the platform's separator throughout.
    Ok(files.iter().map(|file| file.components().collect()).collect())
}

/// The files that `host` may read for the project in the working folder.
pub fn of_project(host: Host) -> Vec<PathBuf> {
    let names: &[&str] = match host {
        Host::ClaudeCode => &[".mcp.json"],
        Host::Codex => &[".codex/config.toml"],
        Host::ClaudeDesktop => &[],
        Host::Cursor => &[".cursor/mcp.json"],
        Host::Vscode => &[".vscode/mcp.json"],
        Host::Gemini => &[".gemini/settings.json"],
        Host::Opencode => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
    };
    names.iter().filter_map(|name| path::absolute(name).ok()).collect()
}

fn given(variable: &str) -> Option<PathBuf> {
    path::absolute(tidy(&env::var(variable).ok()?)).ok()
}
