//! Downloads from a registry: several blobs at a time, and a large one in ranges.

use testkit::{Fault, Front, Gate, Habits, Release, Request};

use crate::fronted::{fronted, many, pinned};
use crate::scene::Scene;

const MIB: u64 = 1 << 20;

/// One zip of four ranges. Also returns the bundle's checksum, when it is exported from the origin.
fn published(habits: Habits) -> (Scene, Front, String) {
    let (scene, front) = fronted(&[("acme/large", "1.0.0")], habits);
    scene.origin.add(&Release::new("acme/large", "1.0.0").platforms(&["linux_amd64"]).padding(25 * MIB));
    scene.run("publish --platform linux_amd64 --to STORE").success();
    let expected = checksum(&scene, "--platform linux_amd64");
    front.traffic().reset();
    (scene, front, expected)
}

#[track_caller]
fn checksum(scene: &Scene, flags: &str) -> String {
    let stated = scene.run(&format!("export --output b.tar {flags}")).success().stdout;
    let actual = scene.sandbox.sh("sha256sum b.tar").success().stdout;
    assert!(stated.ends_with(&actual), "{stated}");
    actual
}

fn is_download(request: &Request) -> bool {
    request.method == "GET" && request.path.contains("/blobs/")
}

fn ranges(front: &Front) -> Vec<Option<String>> {
    front.traffic().requests().into_iter().filter(is_download).map(|request| request.range).collect()
}

/// Gives the download with this number, from 0, a fault.
fn inject(front: &Front, number: usize, fault: Fault) {
    let mut downloads = 0..;
    front.traffic().inject(move |_, method, path| {
        (method == "GET" && path.contains("/blobs/") && downloads.next() == Some(number)).then(|| fault.clone())
    });
}

#[test]
fn later_ranges_do_not_wait_for_earlier_ones() {
    let (scene, front, expected) = published(Habits::default());
    let gate = Gate::default();
    inject(&front, 1, Fault::Hold(gate.clone()));
    std::thread::scope(|scope| {
        let export = scope.spawn(|| checksum(&scene, "--from STORE"));
        for start in [8, 16, 24] {
            let prefix = format!("bytes={}-", start * MIB);
            front.traffic().wait_for(|it| it.range.as_ref().is_some_and(|range| range.starts_with(&prefix)));
        }
        gate.open();
        assert_eq!(export.join().unwrap(), expected);
    });
    assert_eq!(ranges(&front).len(), 4);
}

#[test]
fn one_request_is_enough_with_one_job_or_without_ranges() {
    let (scene, front, expected) = published(Habits::default());
    assert_eq!(checksum(&scene, "--from STORE --jobs 1"), expected);
    assert_eq!(ranges(&front), [None]);

    front.change(|habits| habits.ignore_ranges = true);
    front.traffic().reset();
    assert_eq!(checksum(&scene, "--from STORE"), expected);
    assert_eq!(ranges(&front).len(), 1);
}

#[test]
fn a_fault_in_any_range_is_overcome_or_reported() {
    let (scene, front, expected) = published(Habits::default());
    for number in [0, 1, 3] {
        for fault in [Fault::Cut, Fault::Status(416), Fault::Status(400), Fault::Status(403), Fault::Throttle(0)] {
            inject(&front, number, fault.clone());
            assert_eq!(checksum(&scene, "--from STORE"), expected, "{fault:?} in {number}");
            front.traffic().assert_fault_fired();
        }
        inject(&front, number, Fault::Corrupt);
        scene.run("export --from STORE --output damaged.tar").exits(3);
        assert!(!scene.sandbox.path("damaged.tar").exists());
    }
}

#[test]
fn a_server_may_send_less_than_the_range() {
    let (scene, front, expected) = published(Habits { longest_range: Some(3 * MIB), ..Habits::default() });
    assert_eq!(checksum(&scene, "--from STORE"), expected);
    // Three for each full range, and one for the last.
    assert_eq!(ranges(&front).len(), 10);
}

#[test]
fn a_server_may_stop_sending_ranges_halfway() {
    for cut in [None, Some(Fault::Cut)] {
        let (scene, front, expected) = published(Habits::default());
        let gate = Gate::default();
        let mut faults = [cut, Some(Fault::Hold(gate.clone()))].into_iter();
        front
            .traffic()
            .inject(move |_, method, path| (method == "GET" && path.contains("/blobs/")).then(|| faults.next())??);
        std::thread::scope(|scope| {
            let export = scope.spawn(|| checksum(&scene, "--from STORE"));
            gate.wait_for_request();
            front.change(|habits| habits.ignore_ranges = true);
            gate.open();
            assert_eq!(export.join().unwrap(), expected);
        });
        assert!(front.traffic().count(|it| is_download(it) && it.status == Some(200)) > 0);
    }
}

#[test]
fn ranges_follow_redirects_and_reach_tofu_through_exec() {
    let (scene, front, _) = published(Habits { redirect_blobs: true, ..Habits::default() });
    scene.run("exec . --from STORE -- tofu init").success();
    assert_eq!(front.traffic().count(|it| it.status == Some(206)), 4);
}

#[test]
fn an_export_downloads_its_zips_at_the_same_time_even_if_it_is_split() {
    let sources = many(3);
    let (scene, front) = fronted(&pinned(&sources), Habits::default());
    scene.run("publish --platform linux_amd64 --to STORE").success();
    let (expected, gate) = (checksum(&scene, "--platform linux_amd64"), Gate::default());
    inject(&front, 0, Fault::Hold(gate.clone()));
    let export = format!("export --from {} --split 1KiB --output parts/b.tar", scene.store());
    let running = scene.sandbox.command("tofumirror").args(&export).spawn();
    for source in &sources {
        front.traffic().wait_for(|it| is_download(it) && it.path.contains(source));
    }
    gate.open();
    running.wait().success();
    assert_eq!(scene.sandbox.sh("cd parts && cat b.tar.* >b.tar && sha256sum b.tar").success().stdout, expected);
}
