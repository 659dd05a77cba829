//! Real OCI clients push and pull through the front, with each of its quirks.

use tofumirror_testkit::{
    Account, Front, Habits, Origin, Output, Registry, RegistryOptions, Sandbox, Scheme, digest, fetch,
};

const CONTENT: [u8; 2000] = [b'x'; 2000];

struct Scene {
    registry: Registry,
    front: Front,
    sandbox: Sandbox,
    _origin: Origin,
}

impl Scene {
    fn new(habits: Habits) -> Self {
        let (origin, registry) = (Origin::start(), Registry::start());
        let sandbox = Sandbox::for_tools(origin.address());
        sandbox.write("content", CONTENT);
        Self { front: Front::with(&registry, habits), registry, sandbox, _origin: origin }
    }

    fn oras(&self, verb: &str, reference: &str, rest: &str) -> Output {
        self.sandbox.run("oras", &format!("{verb} --plain-http=false {} {rest}", self.front.store(reference)))
    }

    fn push(&self, reference: &str) -> Output {
        self.oras("push", reference, "content")
    }

    fn crane(&self, verb: &str, reference: &str) -> Output {
        self.sandbox.run("crane", &format!("{verb} {}", self.front.store(reference)))
    }
}

#[test]
fn a_login_gives_access_only_to_its_own_path() {
    for scheme in [Scheme::Basic, Scheme::BasicInCapitals, Scheme::Token] {
        let scene = Scene::new(Habits::default());
        scene.front.require_login(scheme, [Account::new("ci", "secret").under("team")]);
        scene.push("team/thing:1").exits(1);
        scene.sandbox.docker_login(&scene.front.host(), "ci", "secret");
        scene.push("team/thing:1").success();
        scene.push("teammate/thing:1").exits(1);
        scene.crane("ls", "team/thing").success().stdout_has("1");
        assert_eq!(scene.registry.repositories(), ["team/thing"]);
    }
}

#[test]
fn a_refresh_token_is_exchanged_again_as_tokens_expire() {
    let scene = Scene::new(Habits { token_uses: Some(1), ..Habits::default() });
    scene.push("thing:1").success();
    scene.front.require_login(Scheme::Token, [Account::refresh_token("identity").read_only()]);
    let auths = serde_json::json!({ "auths": { scene.front.host(): { "identitytoken": "identity" } } });
    scene.sandbox.write("~/.docker/config.json", auths.to_string());
    scene.oras("pull", "thing:1", "--output pulled").success();
    assert!(scene.front.traffic().count(|request| request.method == "POST" && request.path == "/token") > 1);
    scene.push("thing:2").exits(1);
}

#[test]
fn real_clients_work_with_the_harmless_quirks() {
    let scene = Scene::new(Habits {
        tags_per_page: Some(2),
        no_location: true,
        relative_locations: true,
        redirect_blobs: true,
        referrers: true,
        throttle_every: Some(15),
        ..Habits::default()
    });
    scene.push("thing:a,b,c").success();
    scene.oras("attach", "thing:a", "--artifact-type application/example content").success();
    scene.oras("discover", "thing:a", "").success().stdout_has("application/example");
    assert_eq!(scene.crane("ls", "thing").success().stdout, "a\nb\nc\n");
    let blob = scene.oras("blob fetch", &format!("thing@{}", digest(&CONTENT)), "--output -").success();
    assert_eq!(blob.stdout.as_bytes(), CONTENT);

    let traffic = scene.front.traffic();
    assert!(traffic.count(|request| request.query.contains("last=b")) > 0);
    assert!(traffic.count(|request| request.status == Some(429)) > 0);
    assert_eq!(traffic.count(|request| request.host != scene.front.host()), 2);
}

#[test]
fn the_restrictive_quirks_reject_requests() {
    let scene = Scene::new(Habits { max_body: Some(1000), max_depth: Some(2), ..Habits::default() });
    scene.push("thing:1").exits(1).stderr_has("413");
    scene.push("one/two/three:1").exits(1).stderr_has("401");

    scene.front.change(|habits| *habits = Habits { repositories: Some(vec!["thing".into()]), ..Habits::default() });
    scene.push("other:1").exits(1).stderr_has("does not exist");
    scene.push("thing:1").success();

    scene.front.change(|habits| habits.immutable_tags = Some(412));
    scene.push("thing:2").success();
    scene.oras("tag", "thing:1", "2").exits(1).stderr_has("immutable");

    scene.front.change(|habits| habits.forbid_absent = true);
    scene.crane("manifest", "thing:3").exits(1).stderr_has("DENIED");
}

#[test]
fn a_damaged_or_missing_blob_is_reported() {
    let scene = Scene::new(Habits::default());
    scene.push("thing:1").success();
    scene.registry.assert_whole("thing");
    let blob = digest(&CONTENT);
    scene.registry.damage_blob(&blob);
    assert_eq!(scene.registry.flaws("thing"), [format!("1: {blob} is damaged")]);
    scene.registry.delete_blob("thing", &blob);
    assert_eq!(scene.registry.flaws("thing"), [format!("1: {blob} is missing")]);
}

#[test]
fn a_missing_child_manifest_is_reported() {
    let scene = Scene::new(Habits::default());
    scene.push("thing:1").success();
    let registry = &scene.registry;
    let child = registry.put_manifest("thing", None, &registry.manifest("thing", "1"));
    let media_type = "application/vnd.oci.image.index.v1+json";
    let index = serde_json::json!({ "schemaVersion": 2, "mediaType": media_type, "manifests": [child] });
    registry.put_manifest("thing", Some("2"), &index);
    registry.assert_whole("thing");
    let child = child["digest"].as_str().unwrap();
    registry.delete_manifest("thing", child);
    assert_eq!(registry.flaws("thing"), [format!("2: {child} is missing")]);
}

#[test]
fn a_registry_applies_its_options() {
    let registry = Registry::with(RegistryOptions { plain_http: true, refuse_delete: true, ..Default::default() });
    let url = format!("http://{}/v2/thing/blobs/{}", registry.host(), registry.put_blob("thing", b"content"));
    assert_eq!(fetch("DELETE", &url, &[], &[]).unwrap().status, 405);

    let registry = Registry::with(RegistryOptions { ipv6: true, ..Default::default() });
    assert!(registry.host().starts_with("[::1]:"));
    assert_eq!(registry.blob("thing", &registry.put_blob("thing", b"content")), b"content");
}
