//! Each route of `serve`, in front of a project's registry and with an empty cache. The client is on loopback.

use std::fmt;
use std::time::{Duration, Instant};

use tofumirror_testkit::{Sandbox, fetch};

const REPEATS: usize = 9;
const PROVIDER: &str = "registry.opentofu.org/fleet/tiny0";
const MODULE: &str = "registry.opentofu.org/fleet/net0/aws";

pub(crate) struct Timing {
    pub(crate) label: &'static str,
    first: Duration,
    median: Duration,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms, {} ms", self.first.as_millis(), self.median.as_millis())
    }
}

pub(crate) fn time(sandbox: &Sandbox) -> Vec<Timing> {
    let listing = sandbox.sh("./tofumirror list stacks/team0/root0 --json").success().json();
    let items = listing["items"].as_array().unwrap();
    let zip = &items.iter().find(|it| it["address"] == PROVIDER).unwrap()["packages"][0]["digest"];
    let (zip, release) = (zip.as_str().unwrap(), format!("/registry/{PROVIDER}/1.2.0/download/linux"));
    let script = "XDG_CACHE_HOME=$(mktemp -d) exec ./tofumirror serve --listen 127.0.0.1:0";
    let mut server = sandbox.command("sh").arg("-c").arg(script).spawn();
    let base = format!("http://{}", server.wait_for("serving at http://"));

    let paths = [
        ("health", "/healthz".to_owned()),
        ("discovery", "/.well-known/terraform.json".to_owned()),
        ("network mirror: versions", format!("/providers/{PROVIDER}/index.json")),
        ("network mirror: version", format!("/providers/{PROVIDER}/1.2.0.json")),
        ("network mirror: zip", format!("/providers/{PROVIDER}/{}.zip", zip.trim_start_matches("sha256:"))),
        ("registry: versions", format!("/registry/{PROVIDER}/versions")),
        ("registry: download", format!("{release}/amd64")),
        ("registry: checksums", format!("{release}/SHA256SUMS")),
        ("modules: versions", format!("/modules/{MODULE}/versions")),
        ("modules: download", format!("/modules/{MODULE}/1.2.0/download")),
        ("modules: zip", format!("/modules/{MODULE}/1.2.0/package.zip")),
        ("OCI: tags", format!("/v2/{PROVIDER}/tags/list")),
        ("OCI: manifest", format!("/v2/{PROVIDER}/manifests/1.2.0")),
        ("OCI: blob", format!("/v2/{PROVIDER}/blobs/{zip}")),
    ];
    let get = |path: &str| assert!(fetch("GET", &format!("{base}{path}"), &[], &[]).unwrap().status < 300, "{path}");
    let mut timings: Vec<_> = paths.iter().map(|(label, path)| repeat(label, || get(path))).collect();
    let clone = format!("git clone -q -b v1.2.0 {base}/git/git.example.com/dns0 \"$(mktemp -d)\"");
    timings.push(repeat("git clone", || drop(sandbox.sh(&clone).success())));
    server.terminate().success();
    timings
}

fn repeat(label: &'static str, request: impl Fn()) -> Timing {
    let once = |_| {
        let start = Instant::now();
        request();
        start.elapsed()
    };
    let (first, mut later) = (once(0), (0..REPEATS).map(once).collect::<Vec<_>>());
    later.sort();
    Timing { label, first, median: later[REPEATS / 2] }
}
