//! The battery for `Objects`.

use crate::case::{Case, Checked, cases, expect_eq, expect_outage, race};
use crate::context::{Context, Handle, Namespace, noise};
use shredlog_store::{BackendError, Bytes, ObjectId, ObjectName, Objects};

type Cx = Context<dyn Objects>;

const LARGEST_PART: usize = 2 << 20;

pub(crate) const CASES: &[&[Case<Cx>]] = &[cases! {
    unwritten: "objects.unwritten", "BLB-4", "a part that was never written is absent";
    sizes: "objects.write.sizes", "BLB-3", "the smallest and the largest part come back whole";
    racing: "objects.write.race", "BLB-3", "parts written at once, in any order, are all kept";
    again: "objects.write.again", "BLB-3", "writing a part again succeeds, and changes nothing";
    gone: "objects.delete.all", "BLB-5", "deleting removes every part, past gaps and list pages";
    twice: "objects.delete.twice", "BLB-6", "deleting what is gone, or never was, succeeds";
    spares: "objects.delete.others", "TEN-2", "other objects, and other tenants', are kept apart";
    clear: "objects.clear", "ERA-10", "clearing removes all of one tenant's objects, and no other's";
    durable: "objects.reopen", "BLB-3", "parts and deletions outlast the handle";
    outage: "objects.outage", "BLB-4", "an outage is told from an absence and from a deletion";
}];

impl Handle<dyn Objects> {
    fn name(&self, id: u8) -> ObjectName {
        let mut bytes = [7; ObjectId::LEN];
        bytes[ObjectId::LEN - 1] = id;
        ObjectName { tenant: self.tenant.id, id: ObjectId::from_bytes(bytes) }
    }

    async fn write(&self, id: u8, part: u32, bytes: impl Into<Bytes>) -> Result<(), BackendError> {
        let write = self.backend.write(self.name(id), part, bytes.into());
        self.call(format!("write object {id}, part {part}"), write).await
    }

    async fn read(&self, id: u8, part: u32) -> Result<Option<Bytes>, BackendError> {
        self.call(format!("read object {id}, part {part}"), self.backend.read(self.name(id), part))
            .await
    }

    async fn delete(&self, id: u8) -> Result<(), BackendError> {
        self.call(format!("delete object {id}"), self.backend.delete(self.name(id))).await
    }

    async fn expect(&self, id: u8, part: u32, wanted: Option<Bytes>) -> Checked {
        expect_eq(&format!("object {id}, part {part}"), self.read(id, part).await?, wanted)
    }
}

async fn unwritten(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    objects.expect(1, 0, None).await?;
    objects.write(1, 1, "one").await?;
    objects.expect(1, 0, None).await
}

async fn sizes(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    for (part, len) in [(0, 1), (u32::MAX, LARGEST_PART)] {
        let bytes = noise(len);
        first.write(1, part, bytes.clone()).await?;
        second.expect(1, part, Some(bytes)).await?;
    }
    Ok(())
}

async fn racing(cx: Cx) -> Checked {
    let handles = cx.open_two().await?;
    let writers = (0..16u32).rev().zip(handles.iter().cloned().cycle());
    race(writers.map(|(part, it)| async move { Ok(it.write(1, part, part.to_string()).await?) }))
        .await?;
    for part in 0..16 {
        handles[0].expect(1, part, Some(part.to_string().into())).await?;
    }
    Ok(())
}

async fn again(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    objects.write(1, 0, "same").await?;
    objects.write(1, 0, "same").await?;
    objects.expect(1, 0, Some("same".into())).await
}

async fn gone(cx: Cx) -> Checked {
    let [first, second] = cx.open_two().await?;
    // More than the 1,000 of one S3 listing.
    let parts: Vec<u32> = (1..1020).chain([70_000]).collect();
    for some in parts.chunks(16) {
        let writers = some.iter().map(|&part| (part, first.clone()));
        race(writers.map(|(part, it)| async move { Ok(it.write(1, part, "x").await?) })).await?;
    }
    second.delete(1).await?;
    for part in [1, 2, 500, 998, 999, 1000, 1019, 70_000] {
        first.expect(1, part, None).await?;
    }
    Ok(())
}

async fn twice(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    objects.delete(1).await?;
    objects.write(1, 0, "one").await?;
    objects.delete(1).await?;
    Ok(objects.delete(1).await?)
}

async fn spares(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    let other = objects.for_tenant("another tenant", Namespace::random());
    objects.write(1, 0, "one").await?;
    objects.write(2, 0, "two").await?;
    other.expect(1, 0, None).await?;
    other.write(1, 0, "other").await?;
    objects.delete(1).await?;
    objects.expect(2, 0, Some("two".into())).await?;
    other.expect(1, 0, Some("other".into())).await
}

async fn clear(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    let other = objects.for_tenant("another tenant", Namespace::random());
    let clear = || objects.call("clear the tenant", objects.backend.clear(objects.tenant.id));
    clear().await?;
    for (id, part) in [(1, 0), (1, 70), (2, 3)] {
        objects.write(id, part, "own").await?;
    }
    other.write(1, 0, "other").await?;
    clear().await?;
    objects.expect(1, 0, None).await?;
    objects.expect(2, 3, None).await?;
    other.expect(1, 0, Some("other".into())).await
}

async fn durable(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    objects.write(1, 0, "one").await?;
    objects.write(2, 0, "two").await?;
    objects.delete(1).await?;
    let objects = cx.reopen(objects).await?;
    objects.expect(1, 0, None).await?;
    objects.expect(2, 0, Some("two".into())).await
}

async fn outage(cx: Cx) -> Checked {
    let objects = cx.open().await?;
    objects.write(1, 0, "one").await?;
    cx.start_outage().await?;
    expect_outage("a read", objects.read(1, 0).await)?;
    expect_outage("a write", objects.write(1, 1, "two").await)?;
    expect_outage("a deletion", objects.delete(1).await)?;
    expect_eq(
        "the part afterwards",
        cx.end_outage(|| objects.read(1, 0)).await?,
        Some("one".into()),
    )
}
