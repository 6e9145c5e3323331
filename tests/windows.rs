//! What only Windows has: the pipe's descriptor, consoles, inherited handles and names in any case.

#![expect(unsafe_code)]

use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::ptr::null_mut;

use bearerd::sandbox::Keys;
use bearerd_client::transport;
use bearerd_proto::ErrorCode;
use interprocess::os::windows::named_pipe::{PipeListenerOptions, pipe_mode::Bytes};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::u16cstr;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_OWNER, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSidToSidW, GetSecurityInfo, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, DACL_SECURITY_INFORMATION, EqualSid, GetAce, OWNER_SECURITY_INFORMATION,
};
use windows_sys::Win32::System::Console::{AttachConsole, FreeConsole};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, DETACHED_PROCESS};

use crate::support::{FakeLs, Home, Process, assert_says, wait_until};

const ACCESS_ALLOWED: u8 = 0;

/// Wine does not enforce a descriptor, so it is read back.
#[test]
fn the_pipe_is_owned_by_the_user_and_admits_nobody_else() {
    let home = Home::empty();
    let _daemon = home.serve();
    let sid = widestring::U16CString::from_str(transport::user_sid().unwrap()).unwrap();
    for pipe in [(); 2].map(|()| transport::connect(&home.endpoint()).unwrap()) {
        let (mut user, mut owner, mut list) = (null_mut(), null_mut(), null_mut());
        let (mut descriptor, mut entry) = (null_mut(), null_mut());
        let (handle, parts) =
            (pipe.as_raw_handle(), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        // SAFETY: each pointer is read only after the call that fills it has succeeded.
        unsafe {
            assert_ne!(ConvertStringSidToSidW(sid.as_ptr(), &mut user), 0);
            let code = GetSecurityInfo(
                handle,
                SE_KERNEL_OBJECT,
                parts,
                &mut owner,
                null_mut(),
                &mut list,
                null_mut(),
                &mut descriptor,
            );
            assert_eq!(code, 0);
            assert_ne!(EqualSid(owner, user), 0, "the owner is another");
            assert!(!list.is_null(), "a pipe with no list admits everyone");
            assert_eq!((*list).AceCount, 1);
            assert_ne!(GetAce(list, 0, &mut entry), 0);
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            assert_eq!((*entry).Header.AceType, ACCESS_ALLOWED);
            assert_ne!(EqualSid((&raw mut (*entry).SidStart).cast(), user), 0);
        }
    }
}

#[test]
fn a_pipe_with_another_owner_is_neither_asked_nor_served() {
    let home = Home::empty();
    // Owned by the Administrators group, and open to everyone.
    let descriptor = SecurityDescriptor::deserialize(u16cstr!("O:BAD:(A;;GA;;;WD)")).unwrap();
    let options = PipeListenerOptions::new().path(home.endpoint());
    let _foreign = match options.security_descriptor(Some(descriptor)).create_duplex::<Bytes>() {
        Err(error) if error.raw_os_error() == Some(ERROR_INVALID_OWNER as i32) => {
            return eprintln!("not run: only an administrator can give a pipe another owner");
        }
        created => created.unwrap(),
    };
    assert_eq!(home.client().status().unwrap_err().code, ErrorCode::WrongUser);
    assert_says(&home.run(&["serve"]).failure(78), &["another user"]);
}

#[test]
fn a_client_of_a_dead_daemon_does_not_keep_the_next_one_out() {
    let home = Home::empty();
    let first = home.serve();
    let mut kept = home.wire();
    kept.status();
    first.kill();
    let second = home.serve();
    assert_eq!((home.status().pid, kept.line()), (second.pid(), None));
}

#[test]
fn a_started_daemon_keeps_none_of_its_callers_pipes() {
    let home = Home::empty();
    let (mut reader, writer) = io::pipe().unwrap();
    // SAFETY: the handle is open.
    let marked = unsafe {
        SetHandleInformation(writer.as_raw_handle(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT)
    };
    assert_ne!(marked, 0);
    let start = home.spawn(&["start"]);
    drop(writer);
    start.finish().success();
    let reading = std::thread::spawn(move || reader.read_to_end(&mut Vec::new()));
    wait_until("the pipe to close", || reading.is_finished());
    assert!(home.has_daemon());
}

/// Only a process with no console can look for another's, so the test runs a copy of itself.
#[test]
fn a_started_daemon_has_no_console() {
    const PROBED: &str = "PROBED_PID";
    if let Ok(pid) = std::env::var(PROBED) {
        // SAFETY: neither takes a pointer.
        let attached = unsafe { AttachConsole(pid.parse().unwrap()) != 0 && FreeConsole() != 0 };
        std::process::exit(if attached { 10 } else { 11 });
    }
    let has_console = |home: &Home| {
        let mut probe = home.program(std::env::current_exe().unwrap().to_str().unwrap());
        probe.args(["--exact", "windows::a_started_daemon_has_no_console"]);
        probe.env(PROBED, home.status().pid.to_string()).creation_flags(DETACHED_PROCESS);
        match Process::spawn(&mut probe).finish().code {
            Some(code @ (10 | 11)) => code == 10,
            other => panic!("the probe ended with {other:?}"),
        }
    };
    let (foreground, on_demand) = (Home::empty(), Home::empty());
    let mut daemon =
        Process::spawn(foreground.command(&["serve"]).creation_flags(CREATE_NO_WINDOW));
    daemon.wait_for_message("listening");
    let mut start = on_demand.command(&["start"]);
    Process::spawn(start.creation_flags(CREATE_NO_WINDOW)).finish().success();
    assert_eq!((has_console(&foreground), has_console(&on_demand)), (true, false));
}

#[test]
fn variables_are_found_in_any_case() {
    let (ls, keys) = (FakeLs::start(), Keys::default());
    let mut home = Home::empty();
    home.set("ls_appkey_Paper", &keys.app_key).set("Ls_AppSecretKey_PAPER", &keys.secret);
    // In capitals too, so that a failure cannot lead to the real issuer.
    home.set("LS_BASEURL", ls.origin()).set("ls_market_paper", "virtual");
    assert!(ls.accepts(&home.run(&["token", "ls:paper"]).success()));
    assert_eq!(home.account().market.as_deref(), Some("virtual"));
}

#[test]
fn a_holder_lends_keys_through_a_restart_and_a_takeover_and_ends_with_stop() {
    let ls = FakeLs::start();
    let mut home = Home::empty();
    home.run(&["start"]).success();
    home.set_account("", &ls, &Keys::default());
    let token = home.token();
    let holders = home.status().holders;
    assert_eq!(holders.len(), 1);

    home.unset("LS_APPKEY").unset("LS_APPSECRETKEY");
    home.run(&["restart"]).success();
    let managed = home.serve();
    wait_until("the holder to return", || home.status().holders == holders);
    assert_eq!((home.status().pid, home.token(), ls.arrivals()), (managed.pid(), token, 1));

    home.stop();
    managed.finish().success();
    for lock in std::fs::read_dir(home.paths().folder().join("holders")).unwrap() {
        std::fs::remove_file(lock.unwrap().path()).expect("no holder has its lock open");
    }
}
