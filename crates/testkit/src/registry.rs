//! A real `distribution` registry on a free port, and direct access to its content.

use std::fs;
use std::net::SocketAddr;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::Process;
use crate::{Certificates, Reply, digest, fetch, tool};

pub(crate) const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json";

/// Changes to the default, which is TLS on `localhost` with deletion allowed.
#[derive(Clone, Copy, Default)]
pub struct RegistryOptions {
    /// Listens on `[::1]` alone.
    pub ipv6: bool,
    pub plain_http: bool,
    pub refuse_delete: bool,
}

/// A registry with no login. Put a [`crate::Front`] in front of it for logins, faults and a request log.
pub struct Registry {
    process: Process,
    folder: TempDir,
    address: SocketAddr,
    scheme: &'static str,
}

impl Registry {
    pub fn start() -> Self {
        Self::with(RegistryOptions::default())
    }

    pub fn with(options: RegistryOptions) -> Self {
        let folder = TempDir::with_prefix("tofumirror-registry-").unwrap();
        let mut config = json!({
            "version": "0.1",
            "log": { "level": "info", "accesslog": { "disabled": true } },
            "http": { "addr": if options.ipv6 { "[::1]:0" } else { "127.0.0.1:0" }, "secret": "test" },
            "storage": {
                "filesystem": { "rootdirectory": folder.path() },
                "delete": { "enabled": !options.refuse_delete },
            },
        });
        if !options.plain_http {
            let Certificates { certificate, key, .. } = Certificates::write(folder.path());
            config["http"]["tls"] = json!({ "certificate": certificate, "key": key });
        }
        let file = folder.path().join("config.yml");
        fs::write(&file, config.to_string()).unwrap();

        let mut command = Command::new(tool("registry"));
        // Version 3 exports traces unless it is told not to.
        command.arg("serve").arg(file).env_clear().env("OTEL_TRACES_EXPORTER", "none").stdin(Stdio::null());
        // With its small heap, it would otherwise spend a third of its time on collecting garbage.
        command.env("GOGC", "800");
        let mut process = Process::spawn(&mut command);
        // The registry picks the port itself; one that we picked could be taken before it is bound.
        let address = process.wait_for("listening on ").split([',', '"']).next().unwrap().parse().unwrap();
        Self { process, folder, address, scheme: if options.plain_http { "http" } else { "https" } }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `localhost:PORT`, or `[::1]:PORT`.
    pub fn host(&self) -> String {
        if self.address.is_ipv6() { self.address.to_string() } else { format!("localhost:{}", self.address.port()) }
    }

    /// `host/path`, as `--to` and `--from` take it.
    pub fn store(&self, path: &str) -> String {
        format!("{}/{path}", self.host())
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Leaves the port closed.
    pub fn stop(self) {
        drop(self.process);
    }

    /// Every repository that was written to, sorted.
    pub fn repositories(&self) -> Vec<String> {
        self.list("_catalog", "repositories")
    }

    /// Sorted as text, and empty if there is no such repository.
    pub fn tags(&self, repository: &str) -> Vec<String> {
        self.list(&format!("{repository}/tags/list"), "tags")
    }

    /// The digest of a tag or manifest, if it is there.
    pub fn digest(&self, repository: &str, reference: &str) -> Option<String> {
        let reply = self.call("GET", &format!("{repository}/manifests/{reference}"), &[200, 404]);
        (reply.status == 200).then(|| digest(&reply.body))
    }

    #[track_caller]
    pub fn manifest(&self, repository: &str, reference: &str) -> Value {
        self.call("GET", &format!("{repository}/manifests/{reference}"), &[200]).json()
    }

    /// The `OS_ARCH` of each entry of an index, in its order.
    #[track_caller]
    pub fn platforms(&self, repository: &str, tag: &str) -> Vec<String> {
        let name =
            |platform: &Value| Some(format!("{}_{}", platform["os"].as_str()?, platform["architecture"].as_str()?));
        entries(&self.manifest(repository, tag)["manifests"]).filter_map(|entry| name(&entry["platform"])).collect()
    }

    #[track_caller]
    pub fn blob(&self, repository: &str, digest: &str) -> Vec<u8> {
        self.call("GET", &format!("{repository}/blobs/{digest}"), &[200]).body
    }

    /// Uploads a blob and gives its digest.
    #[track_caller]
    pub fn put_blob(&self, repository: &str, content: &[u8]) -> String {
        let digest = digest(content);
        let upload = self.call("POST", &format!("{repository}/blobs/uploads/"), &[202]);
        let url = format!("{}&digest={digest}", upload.header("location").unwrap());
        let reply = fetch("PUT", &url, &[], content).unwrap();
        assert!(reply.status == 201, "the blob was refused: {}", reply.text());
        digest
    }

    /// Stores a manifest under a tag, or untagged, and gives its descriptor.
    #[track_caller]
    pub fn put_manifest(&self, repository: &str, tag: Option<&str>, manifest: &Value) -> Value {
        let (body, media_type) = (manifest.to_string(), manifest["mediaType"].as_str().expect("a `mediaType`"));
        let digest = digest(body.as_bytes());
        let url = format!("{}/v2/{repository}/manifests/{}", self.url(), tag.unwrap_or(&digest));
        let reply = fetch("PUT", &url, &[("content-type", media_type)], body.as_bytes()).unwrap();
        assert!(reply.status == 201, "the manifest was refused: {}", reply.text());
        json!({ "mediaType": media_type, "digest": digest, "size": body.len() })
    }

    /// Deletes a manifest whatever refers to it, as a clean-up of untagged manifests does.
    #[track_caller]
    pub fn delete_manifest(&self, repository: &str, digest: &str) {
        self.call("DELETE", &format!("{repository}/manifests/{digest}"), &[202]);
    }

    #[track_caller]
    pub fn delete_blob(&self, repository: &str, digest: &str) {
        self.call("DELETE", &format!("{repository}/blobs/{digest}"), &[202]);
    }

    /// Changes a byte in the registry's storage. The size stays, so only a download can tell.
    pub fn damage_blob(&self, digest: &str) {
        let hex = digest.trim_start_matches("sha256:");
        let path = self.folder.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]));
        let mut content = fs::read(&path).unwrap();
        let middle = content.len() / 2;
        content[middle] ^= 1;
        fs::write(path, content).unwrap();
    }

    /// Asserts that every tag's manifests and blobs exist, with the right size and digest. It passes with no tags.
    #[track_caller]
    pub fn assert_whole(&self, repository: &str) {
        let flaws = self.flaws(repository);
        assert!(flaws.is_empty(), "`{repository}` has broken tags: {flaws:#?}");
    }

    /// The missing or damaged manifests and blobs that would fail [`Registry::assert_whole`].
    pub fn flaws(&self, repository: &str) -> Vec<String> {
        let mut flaws = Vec::new();
        for tag in self.tags(repository) {
            let mut pending = vec![self.manifest(repository, &tag)];
            while let Some(manifest) = pending.pop() {
                let blobs = entries(&manifest["layers"]).chain(manifest.get("config")).map(|blob| ("blobs", blob));
                for (kind, descriptor) in entries(&manifest["manifests"]).map(|child| ("manifests", child)).chain(blobs)
                {
                    let wanted = descriptor["digest"].as_str().unwrap();
                    let reply = self.call("GET", &format!("{repository}/{kind}/{wanted}"), &[200, 404]);
                    if reply.status == 404 {
                        flaws.push(format!("{tag}: {wanted} is missing"));
                    } else if digest(&reply.body) != wanted || descriptor["size"] != reply.body.len() {
                        flaws.push(format!("{tag}: {wanted} is damaged"));
                    } else if kind == "manifests" {
                        pending.push(reply.json());
                    }
                }
            }
        }
        flaws
    }

    fn list(&self, path: &str, key: &str) -> Vec<String> {
        let (mut names, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next {
            let page = self.call("GET", &path, &[200, 404]);
            names.extend(entries(&page.json()[key]).filter_map(Value::as_str).map(String::from));
            next = page.header("link").and_then(|link| Some(link.split_once("/v2/")?.1.split_once('>')?.0.into()));
        }
        names.sort();
        names
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, expected: &[u16]) -> Reply {
        let reply = fetch(method, &format!("{}/v2/{path}", self.url()), &[("accept", ACCEPT)], &[]).unwrap();
        assert!(expected.contains(&reply.status), "{method} {path} gave {}: {}", reply.status, reply.text());
        reply
    }
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
