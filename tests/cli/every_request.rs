//! Injects a fault at each request of a publish in turn. No tag may ever be broken, and the next run must succeed.

use std::hash::{DefaultHasher, Hash, Hasher};

use testkit::{Account, Fault, Habits, Scheme};

use crate::fronted::{LARGE, fronted, large};

/// Each fault, and whether it is transient, which means that one retry must recover from it.
const FAULTS: [(Fault, bool); 9] = [
    (Fault::Status(503), true),
    (Fault::Throttle(0), true),
    (Fault::LostReply, true),
    (Fault::Drop, true),
    (Fault::Cut, true),
    (Fault::Corrupt, false),
    (Fault::Status(401), false),
    (Fault::Status(403), false),
    (Fault::Status(404), false),
];

/// Set `FAULT_SEED` to get different choices.
fn choose_fault(case: &str) -> (Fault, bool) {
    let mut hasher = DefaultHasher::new();
    (std::env::var("FAULT_SEED").unwrap_or_default(), case).hash(&mut hasher);
    FAULTS[usize::from(hasher.finish().to_le_bytes()[0]) % FAULTS.len()].clone()
}

fn fail_each_request(padding: u64, at_origin: bool, flags: &str) {
    let (scene, front) = fronted(&[("acme/widget", "1.0.0")], Habits::default());
    scene.origin.add(&large("acme/widget").padding(padding));
    front.require_login(Scheme::Token, [Account::new("ci", "hunter2")]);
    scene.sandbox.docker_login(&front.host(), "ci", "hunter2");
    let publish = |case: &str| format!("publish --json --to STORE/{case} --layout {case} {flags}");
    let expected = scene.run(&publish("clean")).success().column("packages");
    let traffic = if at_origin { scene.origin.traffic() } else { front.traffic() };

    let (mut recovered_runs, mut failed_runs) = (0, 0);
    for position in 0..traffic.requests().len() {
        let (fault, is_transient) = choose_fault(&format!("{padding}-{at_origin}-{flags}-{position}"));
        // A transient fault is also tried without retries, where it usually stops the run at this request.
        for retries in u8::from(!is_transient)..=1 {
            let case = format!("request{position}-retries{retries}");
            let repository = format!("mirror/{case}/acme/widget");
            let injected = fault.clone();
            traffic.inject(move |number, _, _| (number == position).then(|| injected.clone()));
            let output = scene.run(&format!("{} --retries {retries}", publish(&case)));
            traffic.assert_fault_fired();
            let context = format!("{fault:?} at request {position}, {:?}\n{output}", traffic.requests()[position]);

            let allowed_exits: &[i32] = match (is_transient, retries) {
                (true, 0) => &[0, 1],
                (true, _) => &[0],
                (false, _) => &[0, 1, 3],
            };
            assert!(output.code.is_some_and(|code| allowed_exits.contains(&code)), "{context}");
            assert!(scene.registry.flaws(&repository).is_empty(), "{context}");
            if output.code == Some(0) {
                assert_eq!(scene.registry.tags(&repository), ["1.0.0"], "{context}");
                recovered_runs += 1;
            } else {
                failed_runs += 1;
            }

            traffic.reset();
            assert_eq!(scene.run(&publish(&case)).success().column("packages"), expected, "{context}");
            assert_eq!(scene.registry.tags(&repository), ["1.0.0"], "{context}");
            assert!(scene.registry.flaws(&repository).is_empty(), "{context}");
        }
    }
    assert!(recovered_runs > 0 && failed_runs > 0, "{recovered_runs} runs recovered and {failed_runs} failed");
}

#[test]
fn at_the_origin() {
    fail_each_request(LARGE, true, "");
}

#[test]
fn at_the_registry_with_small_zips() {
    fail_each_request(0, false, "");
}

#[test]
fn at_the_registry_with_a_large_zip() {
    fail_each_request(LARGE, false, "--platform linux_amd64");
}

#[test]
fn at_the_registry_in_chunks() {
    fail_each_request(2500, false, "--platform linux_amd64 --chunk-size 1kB");
}
