//! A scene whose store is reached through a reverse proxy, for registry quirks, logins, faults and a request log.

use testkit::{Front, Habits, Release};

use crate::scene::Scene;

pub(crate) const WIDGET: &str = "mirror/acme/widget";
/// Padding for a zip that is uploaded on a connection of its own, which is another path through the code.
pub(crate) const LARGE: u64 = 1_200_000;

pub(crate) fn fronted(releases: &[(&str, &str)], habits: Habits) -> (Scene, Front) {
    behind_front(Scene::with(releases), habits)
}

fn behind_front(mut scene: Scene, habits: Habits) -> (Scene, Front) {
    let front = Front::with(&scene.registry, habits);
    scene.use_store(front.store("mirror"));
    (scene, front)
}

/// `acme/widget` 1.0.0 has tiny zips, and `acme/large` 1.0.0 has large ones.
pub(crate) fn with_both_sizes() -> Scene {
    let scene = Scene::with(&[("acme/large", "1.0.0"), ("acme/widget", "1.0.0")]);
    scene.origin.add(&large("acme/large"));
    scene
}

pub(crate) fn both_sizes(habits: Habits) -> (Scene, Front) {
    behind_front(with_both_sizes(), habits)
}

pub(crate) fn large(source: &str) -> Release {
    Release::new(source, "1.0.0").platforms(&["linux_amd64", "linux_arm64"]).padding(LARGE)
}

#[track_caller]
pub(crate) fn assert_both_published(scene: &Scene, prefix: &str) {
    for repository in ["large", "widget"].map(|name| format!("{prefix}/acme/{name}")) {
        assert_eq!(scene.registry.tags(&repository), ["1.0.0"]);
        scene.registry.assert_whole(&repository);
    }
}

/// Sources `acme/p0`, `acme/p1` and so on.
pub(crate) fn many(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("acme/p{number}")).collect()
}

pub(crate) fn pinned(sources: &[String]) -> Vec<(&str, &str)> {
    sources.iter().map(|source| (source.as_str(), "1.0.0")).collect()
}
