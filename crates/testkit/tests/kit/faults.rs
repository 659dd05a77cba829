//! Each fault does on the wire what its name says.

use tofumirror_testkit::{Fault, Front, Origin, Registry, Sandbox, fetch};

fn origin_with_file() -> (Origin, String) {
    let origin = Origin::start();
    std::fs::write(origin.files().join("digits"), "0123456789").unwrap();
    let url = origin.url("/files/digits");
    (origin, url)
}

#[test]
fn the_hook_picks_a_fault_by_number() {
    let (origin, url) = origin_with_file();
    let faults = [Fault::Throttle(7), Fault::Corrupt, Fault::Drop, Fault::Cut];
    origin.traffic().inject(move |number, _, _| faults.get(number).cloned());
    let get = || fetch("GET", &url, &[], &[]);
    assert_eq!(get().unwrap().header("retry-after"), Some("7"));
    assert_eq!(get().unwrap().text(), "0123446789");
    assert!(get().unwrap_err().is_request());
    assert!(get().unwrap_err().is_decode());
    assert_eq!(get().unwrap().text(), "0123456789");
    let statuses: Vec<_> = origin.traffic().requests().iter().map(|request| request.status).collect();
    assert_eq!(statuses, [Some(429), Some(200), None, Some(200), Some(200)]);
}

#[test]
fn ranges_work_until_they_are_ignored() {
    let (origin, url) = origin_with_file();
    let get = |range| fetch("GET", &url, &[("range", range)], &[]).unwrap();
    assert_eq!([get("bytes=7-").text(), get("bytes=2-3").text(), get("bytes=-1").text()], ["789", "23", "9"]);
    assert_eq!(get("bytes=8-99").header("content-range"), Some("bytes 8-9/10"));
    assert_eq!(get("bytes=10-").status, 416);
    origin.ignore_ranges();
    assert_eq!(get("bytes=7-").status, 200);
    origin.stop();
    assert!(fetch("GET", &url, &[], &[]).is_err());
}

#[test]
fn a_lost_reply_takes_effect() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    let digest = registry.put_blob("first", b"content");
    front.traffic().inject_once("POST", "/uploads/", Fault::LostReply);
    let mount = format!("https://{}/v2/second/blobs/uploads/?mount={digest}&from=first", front.host());
    assert_eq!(fetch("POST", &mount, &[], &[]).unwrap().status, 502);
    assert_eq!(registry.blob("second", &digest), b"content");
}

#[test]
fn a_stall_blocks_a_client_until_it_is_killed() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    let digest = registry.put_blob("first", b"0123456789");
    let origin = Origin::start();
    let sandbox = Sandbox::for_tools(origin.address());
    front.traffic().inject_once("GET", "/blobs/", Fault::Stall);
    let client = sandbox.command("crane").args(&format!("blob {}@{digest}", front.store("first"))).spawn();
    front.traffic().wait_for(|request| request.path.contains("/blobs/") && request.status.is_some());
    assert_eq!(client.kill().lacks("56789").code, None);
}
