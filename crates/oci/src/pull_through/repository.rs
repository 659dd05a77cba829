//! One repository of a registry, as it is read through a layout.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, TryStreamExt};

use super::PullThrough;
use super::answers::Answer;
use crate::{ByteStream, Content, Descriptor, Digest, Error, Manifest, ReadOnlyTarget};

const TAGS: &str = "tags";

#[derive(Clone)]
pub(super) struct Repository {
    pub(super) cache: PullThrough,
    pub(super) remote: Arc<dyn ReadOnlyTarget>,
}

impl Repository {
    async fn ask(&self, question: &str, request: impl Future<Output = Answer>) -> Answer {
        match &self.cache.answers {
            Some(answers) => answers.ask(self.key(question), self.cache.max_age, request).await,
            None => request.await,
        }
    }

    async fn ask_manifest(
        &self,
        reference: &str,
        request: impl Future<Output = Result<Option<Manifest>, Error>>,
    ) -> Result<Option<Manifest>, Error> {
        let bytes = async { Ok(request.await?.map(|manifest| manifest.bytes().clone())) };
        let bytes = self.ask(&format!("manifest {reference}"), bytes).await?;
        bytes.map(|bytes| Manifest::parse(self.name(), bytes, reference.parse().ok())).transpose()
    }

    fn key(&self, question: &str) -> Digest {
        Digest::of(format!("{} {question}", self.name()).as_bytes())
    }

    /// The blob may have been pruned, so the answers that led to it must not be used again.
    async fn doubt(&self, blob: Digest) {
        if let Some(answers) = &self.cache.answers {
            for question in [TAGS, &size_of(blob)] {
                answers.save(self.key(question), None).await;
            }
        }
    }
}

#[async_trait]
impl ReadOnlyTarget for Repository {
    fn name(&self) -> &str {
        self.remote.name()
    }

    async fn tags(&self) -> Result<Vec<String>, Error> {
        let lines = self.ask(TAGS, async { Ok(Some(self.remote.tags().await?.join("\n").into())) }).await?;
        Ok(String::from_utf8_lossy(&lines.unwrap_or_default()).lines().map(str::to_owned).collect())
    }

    async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        self.ask_manifest(tag, self.remote.tagged(tag)).await
    }

    async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        self.ask_manifest(&digest.to_string(), self.remote.manifest(digest)).await
    }

    async fn blob_size(&self, digest: Digest) -> Result<Option<u64>, Error> {
        let request = async { Ok(self.remote.blob_size(digest).await?.map(|size| Bytes::from(size.to_string()))) };
        Ok(self.ask(&size_of(digest), request).await?.and_then(|text| str::from_utf8(&text).ok()?.parse().ok()))
    }

    /// The bytes come as they arrive, and the last one only after all have been checked.
    fn blob(&self, descriptor: &Descriptor) -> Content {
        let (repository, blob) = (self.clone(), descriptor.clone());
        Content::new(move |offset| {
            let (repository, blob) = (repository.clone(), blob.clone());
            let (digest, own) = (blob.digest, repository.clone());
            let pieces = async move { own.cache.downloads.join(&*own.remote, &blob).open(offset).await };
            stream::once(pieces).try_flatten().or_else(move |error| {
                let repository = repository.clone();
                async move {
                    if matches!(error, Error::Missing { .. }) {
                        repository.doubt(digest).await;
                    }
                    Err(error)
                }
            })
        })
    }

    /// A part is not kept, so the layout answers only if it has the whole blob.
    async fn blob_part(&self, descriptor: &Descriptor, bytes: Range<u64>) -> Result<Option<ByteStream>, Error> {
        if self.cache.downloads.has(self.name(), descriptor.digest).await {
            return Ok(Some(self.blob(descriptor).range(bytes.start, bytes.end - bytes.start)));
        }
        self.remote.blob_part(descriptor, bytes).await
    }

    async fn referrers(&self, digest: Digest) -> Result<Option<Vec<Descriptor>>, Error> {
        self.remote.referrers(digest).await
    }
}

fn size_of(blob: Digest) -> String {
    format!("size {blob}")
}
