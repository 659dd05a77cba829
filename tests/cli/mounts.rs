//! A copy to another path of the same registry mounts its blobs, and uploads those that the registry declines.

use testkit::{Account, Fault, Front, Habits, Request, Scheme};

use crate::fronted::{assert_both_published, both_sizes};
use crate::scene::Scene;

/// Two platforms of one provider, and four of the other.
const ZIPS: usize = 6;
const CONFIGS: usize = 2;

fn published(habits: Habits) -> (Scene, Front) {
    let (scene, front) = both_sizes(habits);
    scene.run("publish --platform all --to STORE").success();
    scene.origin.stop();
    front.traffic().reset();
    (scene, front)
}

#[track_caller]
fn copy(scene: &Scene, front: &Front, prefix: &str) {
    let copy = scene.run(&format!("publish --json --from STORE --to {}", front.store(prefix))).success();
    assert_eq!(copy.column("status"), ["added"; 2]);
    assert_both_published(scene, prefix);
}

fn is_mount(request: &Request) -> bool {
    request.query.contains("mount=")
}

fn downloads(front: &Front) -> usize {
    front.traffic().count(|it| it.method == "GET" && it.path.contains("/blobs/") && it.status == Some(200))
}

#[test]
fn no_zip_crosses_the_network_with_any_kind_of_login() {
    let (scene, front) = published(Habits::default());
    scene.sandbox.docker_login(&front.host(), "robot", "secret");
    for (prefix, scheme) in [("open", None), ("basic", Some(Scheme::Basic)), ("token", Some(Scheme::Token))] {
        if let Some(scheme) = scheme {
            front.require_login(scheme, [Account::new("robot", "secret")]);
        }
        front.traffic().reset();
        copy(&scene, &front, prefix);
        assert_eq!(front.traffic().count(|it| is_mount(it) && it.status == Some(201)), ZIPS + CONFIGS, "{prefix}");
        assert_eq!(downloads(&front), 0, "{prefix}");
    }
    scene.sandbox.use_mirror(&front.store("token"));
    scene.sandbox.tofu("init").success();
}

#[test]
fn a_declined_mount_becomes_an_upload_and_leaves_none_unfinished() {
    for status in [202, 400, 404, 500] {
        let (scene, front) = published(Habits { mount_status: Some(status), ..Habits::default() });
        copy(&scene, &front, "live");
        assert!(front.traffic().count(is_mount) > 0 && downloads(&front) == ZIPS, "{status}");
        let started = front.traffic().count(|it| it.method == "POST" && it.status == Some(202));
        assert_eq!(started, front.traffic().count(|it| it.query.contains("digest=")), "{status}");
    }
}

#[test]
fn an_upload_that_a_declined_mount_starts_is_cancelled_if_the_blob_is_there() {
    let (scene, front) = published(Habits { mount_status: Some(202), ..Habits::default() });
    let to = front.store("live");
    scene.run(&format!("publish --from STORE --to {to} --platform linux_amd64")).success();
    front.traffic().reset();
    scene.run(&format!("publish --from STORE --to {to}")).success();
    let count = |method: &str| front.traffic().count(|it| it.method == method && it.path.contains("/uploads/"));
    assert_eq!((count("POST"), count("DELETE")), (count("PUT") + CONFIGS, CONFIGS));
}

#[test]
fn a_login_that_cannot_read_the_source_uploads_instead() {
    for scheme in [Scheme::Basic, Scheme::Token] {
        let (scene, front) = published(Habits::default());
        let reader = Account::new("reader", "one").under("mirror").read_only();
        front.require_login(scheme, [reader, Account::new("writer", "two").under("live")]);
        scene.sandbox.docker_login(&front.store("mirror"), "reader", "one");
        scene.sandbox.docker_login(&front.store("live"), "writer", "two");
        copy(&scene, &front, "live");
        assert_eq!(downloads(&front), ZIPS);
    }
}

#[test]
fn a_throttled_mount_is_repeated() {
    let (scene, front) = published(Habits::default());
    let mut throttled = 0;
    front.traffic().inject(move |_, method, _| {
        throttled += usize::from(method == "POST");
        (method == "POST" && throttled <= 4).then_some(Fault::Throttle(0))
    });
    copy(&scene, &front, "live");
    assert!(front.traffic().count(|it| is_mount(it) && it.status == Some(429)) > 0);
    assert_eq!(downloads(&front), 0);
}

#[test]
fn another_registry_is_not_told_the_path_of_the_source() {
    let (scene, _front) = published(Habits::default());
    let other = Front::start(&scene.registry);
    copy(&scene, &other, "live");
    assert_eq!(other.traffic().count(|it| is_mount(it) || it.query.contains("mirror")), 0);
}
