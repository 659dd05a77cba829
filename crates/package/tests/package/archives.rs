//! A module's archive gives the same zip in every format, and nothing in it can leave the package.

use std::io::{Cursor, Write};

use tofumirror_package::{Error, unpack};
use zip::write::SimpleFileOptions;

/// `a>b` is a link from `a` to `b`. The content of a file is its name.
fn tar(entries: &[&str]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for entry in entries {
        let (name, target) = entry.split_once('>').unwrap_or((entry, ""));
        let content = if target.is_empty() { name } else { "" };
        let mut header = tar::Header::new_old();
        // The setters would refuse the names that these tests are about.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(if target.is_empty() { tar::EntryType::Regular } else { tar::EntryType::Symlink });
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip(entries: &[&str]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for entry in entries {
        if let Some((name, target)) = entry.split_once('>') {
            writer.add_symlink(name, target, SimpleFileOptions::default()).unwrap();
        } else {
            writer.start_file(*entry, SimpleFileOptions::default()).unwrap();
            writer.write_all(entry.as_bytes()).unwrap();
        }
    }
    writer.finish().unwrap().into_inner()
}

fn repacked(archive: &[u8]) -> Result<Vec<u8>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["input", "output"].map(|name| folder.path().join(name));
    std::fs::write(&input, archive).unwrap();
    unpack(&input, folder.path())?.write_zip(std::fs::File::create(&output).unwrap())?;
    Ok(std::fs::read(output).unwrap())
}

#[test]
fn the_format_and_the_order_of_an_archive_do_not_change_the_zip() {
    let entries = ["main.tf", "sub/a.tf", "b.tf>sub/a.tf"];
    let expected = repacked(&tar(&entries)).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    gzip.write_all(&tar(&entries)).unwrap();
    bzip2.write_all(&tar(&entries)).unwrap();
    for archive in
        [zip(&entries), tar(&[entries[2], entries[1], entries[0]]), gzip.finish().unwrap(), bzip2.finish().unwrap()]
    {
        assert_eq!(repacked(&archive).unwrap(), expected);
    }
    assert_ne!(repacked(&tar(&entries[..2])).unwrap(), expected);
}

#[test]
fn a_bad_archive_is_refused_with_its_cause() {
    for (archive, expected) in [
        (tar(&["../a"]), r#""../a" in the module has a path that leaves the package"#),
        (zip(&["/a"]), r#""/a" in the module has a path that leaves the package"#),
        (zip(&["a", "b>../a"]), r#""b" in the module is a link that leaves the package"#),
        (tar(&["a", "a/b"]), r#""a" in the module is both a folder and a file or link"#),
        (tar(&[]), "the module has no files"),
        (zip(&["a"])[..40].to_vec(), "the module's archive is not a readable zip or tar"),
    ] {
        let error = repacked(&archive).unwrap_err();
        assert!(matches!(error, Error::Unusable(_)) && error.to_string().starts_with(expected), "{error}");
    }
}
