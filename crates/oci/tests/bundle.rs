//! However a bundle is split and then damaged, reading it gives the bytes that were written, or an error.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use futures::stream::TryStreamExt;
use tofumirror_oci::{Bundle, BundleWriter, Content, Descriptor, Digest, Error, Manifest};

/// Repository, tag and blob.
type Contents = Vec<(String, String, Vec<u8>)>;

/// The same numbers for the same seed, on any machine.
struct Random(Digest);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = Digest::of(self.0.hex().as_bytes());
        usize::from_str_radix(&self.0.hex()[..8], 16).unwrap() % bound
    }

    /// Sizes are chosen near the boundaries of a tar record and of a checksummed block.
    fn contents(&mut self) -> Contents {
        let one = |number| {
            let size = [1, 510, 5000, (256 << 10) - 2][self.below(4)] + self.below(4);
            let bytes = self.0.hex().repeat(size / 64 + 1).as_bytes()[..size].to_vec();
            (format!("repository{number}"), "1.0.0".to_owned(), bytes)
        };
        (0..3).map(one).collect()
    }

    fn damage(&mut self, parts: &[PathBuf], foreign: &[PathBuf]) {
        let number = self.below(parts.len());
        let Ok(mut bytes) = fs::read(&parts[number]) else { return };
        // Headers and the index lie at the start, and would seldom be hit otherwise.
        let reach = [bytes.len(), bytes.len().min(4096)][self.below(2)];
        let at = self.below(reach.max(1));
        match self.below(7) {
            0 => return fs::remove_file(&parts[number]).unwrap(),
            1 => bytes.truncate(at),
            2 => bytes.extend([7; 600]),
            3 => bytes.iter_mut().skip(at).take(2000).for_each(|byte| *byte = 0),
            4 => bytes = fs::read(&foreign[number % foreign.len()]).unwrap(),
            5 => bytes = fs::read(&parts[self.below(parts.len())]).unwrap_or_default(),
            _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << self.below(8)),
        }
        fs::write(&parts[number], bytes).unwrap();
    }
}

async fn write(contents: &Contents, path: &Path, split: usize) -> Vec<PathBuf> {
    let writer = BundleWriter::new(HashMap::new());
    for (name, tag, bytes) in contents {
        let (repository, layer) =
            (writer.repository(name.clone()), Descriptor::new("blob", Digest::of(bytes), bytes.len() as u64));
        repository.push_blob(&layer, Content::from_bytes(bytes.clone().into())).await.unwrap();
        repository.tag(tag, &Manifest::artifact("test", layer, [].into()).unwrap(), None).await.unwrap();
    }
    writer.write(path, Some(split as u64), 1, 4, None).await.unwrap().files
}

async fn read(path: &Path) -> Result<Contents, Error> {
    let (bundle, mut contents) = (Bundle::open(path)?, Contents::new());
    for name in bundle.catalog().keys() {
        let repository = bundle.repository(name.clone());
        for tag in repository.tags().await? {
            let manifest = repository.tagged(&tag).await?.expect("it is listed");
            let pieces: Vec<_> = repository.blob(&manifest.document().layers()[0]).open(0).try_collect().await?;
            contents.push((name.clone(), tag, pieces.concat()));
        }
    }
    Ok(contents)
}

#[tokio::test]
async fn a_damaged_bundle_gives_the_right_bytes_or_an_error_that_names_a_file() {
    let mut refused = 0;
    for seed in 0..300_u32 {
        let (mut random, folder) = (Random(Digest::of(&seed.to_be_bytes())), tempfile::tempdir().unwrap());
        let (ours, theirs) = (random.contents(), random.contents());
        let largest = ours.iter().chain(&theirs).map(|(.., bytes)| bytes.len()).max().unwrap().max(4000);
        let split = (largest / 4 + random.below(2 * largest)).next_multiple_of([1, 512][random.below(2)]);
        let parts = write(&ours, &folder.path().join("ours.tar"), split).await;
        let foreign = write(&theirs, &folder.path().join("theirs.tar"), split).await;
        assert!(read(&parts[0]).await.unwrap() == ours, "seed {seed}");

        for _ in 0..=random.below(2) {
            random.damage(&parts, &foreign);
        }
        match read(&parts[0]).await {
            // With all its parts replaced, it simply is the other bundle.
            Ok(found) => assert!(found == ours || (found == theirs && foreign.len() <= 2), "seed {seed}"),
            Err(error) => {
                assert!(error.to_string().contains("ours.tar."), "seed {seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 150, "only {refused} were detected as damaged");
}
