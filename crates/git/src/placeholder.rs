//! The commit that stands in for a ref which is not mirrored.
//!
//! Its only content is a submodule that cannot be cloned, so the download itself fails, and the next `init` starts
//! again. An empty commit would pass for a module without resources, and an invalid file would stay in the client's copy.

use crate::object_id::object_id;
use crate::pack::Pack;

/// git shows it as the submodule's path and URL.
const NAME: &str = "this-ref-is-not-in-the-mirror";

/// The type, ID and content of a blob, a tree and a commit.
pub struct Placeholder([(&'static str, String, Vec<u8>); 3]);

impl Placeholder {
    /// For a repository that has the ID `other`.
    pub fn beside(other: &str) -> Self {
        let object = |kind, content: Vec<u8>| (kind, object_id(kind, &content, other), content);
        let blob = object("blob", format!("[submodule \"{NAME}\"]\n\tpath = {NAME}\n\turl = /{NAME}\n").into());
        let entries = [
            b"100644 .gitmodules\0".to_vec(),
            hex::decode(&blob.1).expect("an ID is hexadecimal"),
            format!("160000 {NAME}\0").into_bytes(),
            vec![0x11; blob.1.len() / 2],
        ];
        let tree = object("tree", entries.concat());
        let author = "tofumirror <tofumirror@invalid> 0 +0000";
        let commit = format!("tree {}\nauthor {author}\ncommitter {author}\n\nThis ref is not in the mirror\n", tree.1);
        Self([blob, tree, object("commit", commit.into())])
    }

    pub fn id(&self) -> &str {
        &self.0[2].1
    }

    pub fn add_to(self, pack: &mut Pack) {
        for (kind, id, content) in self.0 {
            pack.add(format!("{kind}/{id}"), content);
        }
    }
}
