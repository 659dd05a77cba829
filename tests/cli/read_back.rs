//! What `publish` pushes, as read by `oci-client`, which shares no registry code with tofumirror.

use std::collections::BTreeMap;
use std::io::{self, Cursor};

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig};
use oci_client::manifest::{
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest, OciManifest,
};
use oci_client::secrets::RegistryAuth::Anonymous;
use oci_client::{Client, Reference};
use testkit::{Archive, Module, Release};
use tokio::runtime::Runtime;

use crate::scene::Scene;

/// One repository of the scene's registry.
struct Reader {
    runtime: Runtime,
    client: Client,
    repository: String,
}

impl Reader {
    fn new(scene: &Scene, path: &str) -> Self {
        net::install_crypto();
        let authority = std::fs::read(&scene.sandbox.certificates().authority).unwrap();
        let config = ClientConfig {
            tls_certs_only: vec![Certificate { encoding: CertificateEncoding::Pem, data: authority }],
            // Naming a proxy is the only way to make the client ignore the one in the environment.
            https_proxy: Some(scene.sandbox.proxy().url()),
            no_proxy: Some("localhost".to_owned()),
            ..ClientConfig::default()
        };
        let repository = format!("{}/{path}", scene.store());
        Self { runtime: Runtime::new().unwrap(), client: config.try_into().unwrap(), repository }
    }

    /// `suffix` is `:TAG`, `@DIGEST` or nothing.
    fn reference(&self, suffix: &str) -> Reference {
        format!("{}{suffix}", self.repository).parse().unwrap()
    }

    fn tags(&self) -> Vec<String> {
        let listed = self.runtime.block_on(self.client.list_tags(&self.reference(""), &Anonymous, None, None));
        let mut tags = listed.unwrap().tags;
        tags.sort();
        tags
    }

    /// The manifest and its digest, which the client has checked against the bytes.
    fn manifest(&self, suffix: &str) -> (OciManifest, String) {
        self.runtime.block_on(self.client.pull_manifest(&self.reference(suffix), &Anonymous)).unwrap()
    }

    fn manifest_size(&self, suffix: &str) -> i64 {
        let reference = self.reference(suffix);
        let pull = self.client.pull_manifest_raw(&reference, &Anonymous, &[OCI_IMAGE_MEDIA_TYPE]);
        self.runtime.block_on(pull).unwrap().0.len().try_into().unwrap()
    }

    fn blob(&self, descriptor: &OciDescriptor) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.runtime.block_on(self.client.pull_blob(&self.reference(""), descriptor, &mut bytes)).unwrap();
        assert_eq!(i64::try_from(bytes.len()), Ok(descriptor.size));
        bytes
    }

    /// Checks that the manifest is an artifact of this type with the empty config and one zip, and returns the zip.
    fn zip(&self, manifest: &OciManifest, artifact_type: &str) -> Vec<u8> {
        let OciManifest::Image(OciImageManifest { media_type, artifact_type: found, config, layers, .. }) = manifest
        else {
            panic!("not an image manifest: {manifest}");
        };
        assert_eq!(media_type.as_deref(), Some(OCI_IMAGE_MEDIA_TYPE));
        assert_eq!(found.as_deref(), Some(artifact_type));
        assert_eq!(config.media_type, "application/vnd.oci.empty.v1+json");
        assert_eq!(self.blob(config), b"{}");
        let [layer] = layers.as_slice() else { panic!("not one layer: {layers:?}") };
        assert_eq!(layer.media_type, "archive/zip");
        self.blob(layer)
    }
}

#[test]
fn another_client_reads_every_platform_of_a_provider() {
    const PLATFORMS: [&str; 4] = ["darwin_arm64", "linux_386", "linux_amd64", "windows_amd64"];
    const TARGET: &str = "application/vnd.opentofu.provider-target";
    let scene = Scene::with(&[("acme/widget", "1.0.0"), ("acme/widget", "1.1.0+ent.1")]);
    let add = |version, padding| {
        scene.origin.add(&Release::new("acme/widget", version).platforms(&PLATFORMS).padding(padding))
    };
    let releases = [("1.0.0", add("1.0.0", 0)), ("1.1.0_ent.1", add("1.1.0+ent.1", 1_200_000))];
    let published = scene.run(&format!("publish --to STORE --json --platform {}", PLATFORMS.join(","))).success();

    let reader = Reader::new(&scene, "acme/widget");
    assert_eq!(reader.tags(), ["1.0.0", "1.1.0_ent.1"]);
    for (tag, assets) in releases {
        let (OciManifest::ImageIndex(index), digest) = reader.manifest(&format!(":{tag}")) else {
            panic!("`{tag}` is not an index");
        };
        assert!(published.column("digest").contains(&digest));
        assert_eq!(index.media_type.as_deref(), Some(OCI_IMAGE_INDEX_MEDIA_TYPE));
        assert_eq!(index.artifact_type.as_deref(), Some("application/vnd.opentofu.provider"));
        let mut platforms = Vec::new();
        for entry in index.manifests {
            let platform = entry.platform.map(|it| format!("{}_{}", it.os, it.architecture)).unwrap();
            let reference = format!("@{}", entry.digest);
            assert_eq!(entry.media_type, OCI_IMAGE_MEDIA_TYPE);
            assert_eq!(entry.artifact_type.as_deref(), Some(TARGET));
            assert_eq!(entry.size, reader.manifest_size(&reference));
            let zip = reader.zip(&reader.manifest(&reference).0, TARGET);
            assert!(zip == std::fs::read(&assets.packages[&platform].path).unwrap(), "{tag} {platform} differs");
            platforms.push(platform);
        }
        assert_eq!(platforms, PLATFORMS);
    }
}

/// A module is repacked, so its files are compared rather than its archive.
#[test]
fn another_client_reads_every_file_of_a_module() {
    let files = [("main.tf", "output \"value\" { value = 1 }\n"), ("templates/user-data.txt", "hello\n")];
    let module = Module::new("acme/net/aws", "2.0.0").archive(Archive::TarGz);
    let scene = Scene::with(&[]);
    scene.origin.add_module(&files.iter().fold(module, |module, (path, content)| module.file(path, content)));
    scene.sandbox.write("main.tf", "module \"net\" {\n  source = \"acme/net/aws\"\n  version = \"2.0.0\"\n}\n");
    let published = scene.run("publish --modules --to STORE --json").success();

    let reader = Reader::new(&scene, "modules/acme/net/aws");
    assert_eq!(reader.tags(), ["2.0.0"]);
    let (manifest, digest) = reader.manifest(":2.0.0");
    assert_eq!(published.column("digest"), [digest]);
    let zip = reader.zip(&manifest, "application/vnd.opentofu.modulepkg");
    let (mut archive, mut found) = (zip::ZipArchive::new(Cursor::new(zip)).unwrap(), BTreeMap::new());
    for number in 0..archive.len() {
        let file = archive.by_index(number).unwrap();
        found.insert(String::from_utf8(file.name_raw().to_vec()).unwrap(), io::read_to_string(file).unwrap());
    }
    assert_eq!(found, files.map(|(path, content)| (path.to_owned(), content.to_owned())).into());
}
