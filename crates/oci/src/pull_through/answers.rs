//! What a registry has answered, kept in a layout's notes so that a machine can do without it.

use std::sync::Mutex;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::Bytes;

use super::Opener;
use crate::{Digest, Error, Recent, blocking};

/// Many clients may ask the same within moments, but one that tries again after a `publish` must see the change.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// How long to wait for an answer that is remembered. It leaves time for the first few retries.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long the registry is then left alone.
const OUTAGE_TIME: Duration = Duration::from_mins(5);

/// `None` if the registry does not have the thing. That is never remembered.
pub(super) type Answer = Result<Option<Bytes>, Error>;

pub(super) struct Answers {
    layout: Opener,
    fresh: Recent<Digest, Option<Bytes>>,
    outage_start: Mutex<Option<Instant>>,
    on_outage: Box<dyn Fn(&str) + Send + Sync>,
}

impl Answers {
    pub(super) fn new(layout: Opener, on_outage: Box<dyn Fn(&str) + Send + Sync>) -> Self {
        Self { layout, fresh: Recent::new(FRESH_FOR), outage_start: Mutex::default(), on_outage }
    }

    /// `key` stands for the repository and the question.
    pub(super) async fn ask(&self, key: Digest, max_age: Duration, request: impl Future<Output = Answer>) -> Answer {
        let layout = self.layout.clone();
        let remembered = blocking(move || read(&layout.0().ok()?.use_note(key)?.into())).await;
        let request = async {
            let answer = request.await?;
            self.save(key, answer.clone()).await;
            Ok(answer)
        };
        let fresh = self.fresh.memo();
        let request = fresh.try_get(key, request);
        let Some((remembered, age)) = remembered else { return request.await };
        if age < max_age || self.is_in_outage() {
            return Ok(Some(remembered));
        }
        let cause = match tokio::time::timeout(PATIENCE, request).await {
            Ok(Err(Error::Network(error))) if error.is_transient() => error.to_string(),
            Ok(answer) => return answer,
            Err(_) => format!("it gave no answer in {} s", PATIENCE.as_secs()),
        };
        let earlier = self.outage_start.lock().unwrap().replace(Instant::now());
        if earlier.is_none() {
            (self.on_outage)(&cause);
        }
        Ok(Some(remembered))
    }

    /// A failure costs only a later request.
    pub(super) async fn save(&self, key: Digest, answer: Option<Bytes>) {
        let layout = self.layout.clone();
        let save = move || match answer {
            Some(bytes) => layout.0()?.write_note(key, &[&now().to_be_bytes(), &*bytes].concat()),
            None => layout.0()?.remove_note(key),
        };
        blocking(save).await.ok();
    }

    fn is_in_outage(&self) -> bool {
        self.outage_start.lock().unwrap().is_some_and(|start| start.elapsed() < OUTAGE_TIME)
    }
}

/// A note's answer and its age. It starts with its time, which may be in the future if the clock has been set back.
fn read(note: &Bytes) -> Option<(Bytes, Duration)> {
    let (time, answer) = note.split_first_chunk()?;
    Some((note.slice_ref(answer), Duration::from_secs(now().abs_diff(u64::from_be_bytes(*time)))))
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Layout;

    #[tokio::test]
    async fn an_answer_is_used_without_asking_only_until_it_is_too_old() {
        let (folder, key) = (tempfile::tempdir().unwrap(), Digest::of(b"question"));
        let layout = Layout::create(folder.path()).unwrap();
        layout.write_note(key, &[&(now() - 90).to_be_bytes(), &b"old"[..]].concat()).unwrap();
        let opener = Opener(Arc::new(move || Ok(layout.clone())));
        let ask = async |minutes, answer: Option<&'static str>| {
            let answers = Answers::new(opener.clone(), Box::new(|cause| panic!("{cause}")));
            answers.ask(key, Duration::from_mins(minutes), async { Ok(answer.map(Bytes::from)) }).await.unwrap()
        };
        assert_eq!(ask(2, Some("new")).await.unwrap(), "old");
        assert_eq!(ask(1, Some("new")).await.unwrap(), "new");
        assert_eq!(ask(1, Some("newer")).await.unwrap(), "new");
        assert_eq!([ask(0, None).await, ask(2, None).await], [None, None]);
    }
}
