//! What is particular to S3. The conformance kit covers the `Objects` contract.

use shredlog_objects::S3Objects;
use shredlog_store::{BackendErrorKind, ObjectId, ObjectName, Objects};
use shredlog_tenancy::TenantId;
use shredlog_test_servers::Minio;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

const NAME: ObjectName =
    ObjectName { tenant: TenantId::from_bytes([1; 16]), id: ObjectId::from_bytes([2; 16]) };

#[tokio::test]
async fn a_missing_bucket_or_a_wrong_secret_is_a_refusal_and_no_absence() {
    let server = Minio::start().unwrap();
    let [key, (name, _)] = server.credentials();
    let no_bucket =
        S3Objects::from_url_and(&server.url("a").replace("//test", "//typo"), server.credentials());
    let wrong_secret = S3Objects::from_url_and(&server.url("a"), [key, (name, "hunter2".into())]);
    for objects in [no_bucket.unwrap(), wrong_secret.unwrap()] {
        let read = objects.read(NAME, 0).await.unwrap_err();
        assert_eq!(read.kind(), BackendErrorKind::Refused, "{read}");
        let errors = [objects.write(NAME, 0, "x".into()).await, objects.delete(NAME).await];
        assert!(
            !format!("{objects:?} {read} {:?}", errors.map(Result::unwrap_err)).contains("hunter2")
        );
    }
}

#[tokio::test]
async fn prefixes_keep_deployments_apart() {
    let server = Minio::start().unwrap();
    let [one, other] = ["a", "a/b c+d"]
        .map(|it| S3Objects::from_url_and(&server.url(it), server.credentials()).unwrap());
    other.write(NAME, 0, "x".into()).await.unwrap();
    one.delete(NAME).await.unwrap();
    assert_eq!(
        (one.read(NAME, 0).await, other.read(NAME, 0).await),
        (Ok(None), Ok(Some("x".into())))
    );
    other.clear(NAME.tenant).await.unwrap();
    assert_eq!(other.read(NAME, 0).await, Ok(None));
}

#[tokio::test]
async fn a_gateways_page_is_no_deletion() {
    let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("s3://test?endpoint=http://{}", gateway.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in gateway.incoming().map(Result::unwrap) {
            BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
            let page = "<html><body>Down for maintenance</body></html>";
            let head = format!("connection: close\r\ncontent-length: {}", page.len());
            write!(client, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{page}").unwrap();
        }
    });
    let key = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|it| (it.into(), "test".into()));
    let error = S3Objects::from_url_and(&url, key).unwrap().delete(NAME).await.unwrap_err();
    assert_eq!(error.kind(), BackendErrorKind::OutcomeUnknown, "{error}");
}

/// No call is made, so nothing could reach a metadata service even if the check were gone.
#[test]
fn credentials_are_required_and_a_bad_url_is_not_echoed() {
    let error = |url| S3Objects::from_url_and(url, []).unwrap_err().to_string();
    assert!(error("s3://bucket").contains("AWS_ACCESS_KEY_ID"));
    for url in ["s3://key:hunter2@bucket", "s3://bucket?secret=hunter2", "s3:///hunter2"] {
        assert!(error(url).contains("s3://BUCKET") && !error(url).contains("hunter2"));
    }
}
