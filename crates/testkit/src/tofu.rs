//! Writes releases of tofu itself, in the form in which the project serves them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::{Key, file_sha256};

/// Each program is the `real` one, or else a script that prints its version and platform.
pub fn write_tofu_releases(top: &Path, key: &Key, versions: &[&str], real: Option<&Path>) {
    let mut listed = Vec::new();
    for version in versions {
        let (folder, mut sums, mut files) = (top.join(format!("v{version}")), String::new(), Vec::new());
        fs::create_dir_all(&folder).unwrap();
        for (platform, name) in [("linux_amd64", "tofu"), ("linux_arm64", "tofu"), ("windows_amd64", "tofu.exe")] {
            let script = || format!("#!/bin/sh\necho {version} {platform}\n").into_bytes();
            let program = real.map_or_else(script, |real| fs::read(real).unwrap());
            let [tarball, zip] = ["tar.gz", "zip"].map(|ending| format!("tofu_{version}_{platform}.{ending}"));
            write_tarball(&folder.join(&tarball), [("LICENSE", &[]), (name, &program)]);
            // The project also releases zips, which are in the same list.
            writeln!(sums, "{}  {zip}\n{}  {tarball}", "0".repeat(64), file_sha256(folder.join(&tarball))).unwrap();
            files.extend([tarball, zip]);
        }
        fs::write(folder.join(format!("tofu_{version}_SHA256SUMS.gpgsig")), key.sign(sums.as_bytes())).unwrap();
        fs::write(folder.join(format!("tofu_{version}_SHA256SUMS")), sums).unwrap();
        listed.push(json!({ "id": version, "files": files }));
    }
    fs::write(top.join("api.json"), json!({ "versions": listed }).to_string()).unwrap();
    fs::write(top.join("opentofu.asc"), key.armor()).unwrap();
}

fn write_tarball(path: &Path, files: [(&str, &[u8]); 2]) {
    let mut tarball = tar::Builder::new(GzEncoder::new(fs::File::create(path).unwrap(), Compression::fast()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tarball.append_data(&mut header, name, content).unwrap();
    }
    tarball.into_inner().unwrap().finish().unwrap();
}
