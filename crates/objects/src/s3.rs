use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use shredlog_store::{BackendError, BackendErrorKind, Bytes, ObjectName, Objects, async_trait};
use shredlog_tenancy::TenantId;
use std::fmt;
use std::time::Duration;
use url::Url;

const FORM: &str = "write it as s3://BUCKET/PREFIX?region=…&endpoint=…&credentials=ambient, where \
                    all after the bucket is optional";

/// Objects in S3, or in a service like it. Each part is one S3 object, so that no multipart upload
/// is ever left open.
#[derive(Clone)]
pub struct S3Objects {
    bucket: AmazonS3,
    prefix: Path,
}

impl S3Objects {
    /// Takes `s3://BUCKET/PREFIX`, and the usual `AWS_*` variables. It connects at the first call.
    ///
    /// The URL's `region` and `endpoint` beat the variables. `AWS_ACCESS_KEY_ID` is required, unless
    /// `credentials=ambient` allows asking the cloud's metadata service.
    ///
    /// It makes `ring` the process's default provider for rustls, if there is none yet.
    pub fn from_url(url: &str) -> Result<Self, BackendError> {
        let variables = std::env::vars_os();
        Self::from_url_and(
            url,
            variables.filter_map(|(k, v)| k.into_string().ok().zip(v.into_string().ok())),
        )
    }

    /// Like [`from_url`](Self::from_url), with these variables in place of the process's.
    pub fn from_url_and(
        url: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, BackendError> {
        let bad = |what: &str| BackendError::refused(format!("the S3 URL {what}; {FORM}"));
        let url = Url::parse(url).map_err(|_| bad("cannot be read"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(bad("must hold no credentials, which come from AWS_ACCESS_KEY_ID"));
        }
        let bucket =
            url.host_str().filter(|_| url.port().is_none()).ok_or_else(|| bad("has no bucket"))?;
        let prefix = Path::from_url_path(url.path()).map_err(|_| bad("has a bad prefix"))?;

        let given =
            variables.into_iter().filter(|(name, it)| name.starts_with("AWS_") && !it.is_empty());
        let given =
            given.filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
        let mut builder =
            given.fold(AmazonS3Builder::new(), |it, (key, value)| it.with_config(key, value));
        let mut has_credentials =
            builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some();
        for (name, value) in url.query_pairs() {
            match (&*name, &*value) {
                ("region", _) => builder = builder.with_region(value),
                ("endpoint", _) => {
                    builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, value)
                }
                ("credentials", "ambient") => has_credentials = true,
                _ => return Err(bad("has an unknown setting")),
            }
        }
        if !has_credentials {
            return Err(BackendError::refused(
                "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; to take a role from the \
                 machine instead, add credentials=ambient to the URL",
            ));
        }
        #[allow(deprecated, reason = "ring is a far smaller build, and only ciphertext is sent")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let retry = RetryConfig {
            max_retries: 4,
            retry_timeout: Duration::from_secs(60),
            ..Default::default()
        };
        // Only an endpoint that was given can be plain HTTP, and only ciphertext goes there.
        let builder = builder.with_bucket_name(bucket).with_allow_http(true).with_retry(retry);
        Ok(Self { bucket: builder.build().map_err(explain)?, prefix })
    }

    async fn delete_under(&self, folder: Path) -> Result<(), BackendError> {
        let parts = self.bucket.list(Some(&folder)).map_ok(|part| part.location);
        self.bucket
            .delete_stream(parts.boxed())
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(explain)
    }

    fn folder(&self, ObjectName { tenant, id }: ObjectName) -> Path {
        self.prefix.clone().join(tenant.to_string()).join(id.to_string())
    }
}

/// The code in S3's answer. The rest of that answer can echo a session token.
fn code(error: &object_store::Error) -> Option<String> {
    Some(error.to_string().split_once("<Code>")?.1.split_once('<')?.0.to_owned())
}

fn explain(error: object_store::Error) -> BackendError {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    let kind = match error {
        NotFound { .. } | PermissionDenied { .. } | Unauthenticated { .. } => {
            BackendErrorKind::Refused
        }
        _ => BackendErrorKind::Unavailable,
    };
    let (text, code) = (error.to_string(), code(&error).unwrap_or_default());
    BackendError::new(kind, format!("S3: {}{code}", text.split('<').next().unwrap_or_default()))
}

#[async_trait]
impl Objects for S3Objects {
    async fn write(&self, object: ObjectName, part: u32, bytes: Bytes) -> Result<(), BackendError> {
        let path = self.folder(object).join(part.to_string());
        self.bucket.put(&path, bytes.into()).await.map(drop).map_err(explain)
    }

    async fn read(&self, object: ObjectName, part: u32) -> Result<Option<Bytes>, BackendError> {
        match self.bucket.get(&self.folder(object).join(part.to_string())).await {
            // A missing bucket is a 404 too, and so is many a proxy's error page.
            Err(error) if code(&error).as_deref() == Some("NoSuchKey") => Ok(None),
            found => found.map_err(explain)?.bytes().await.map(Some).map_err(explain),
        }
    }

    async fn delete(&self, object: ObjectName) -> Result<(), BackendError> {
        self.delete_under(self.folder(object)).await?;
        // A listing that lags reads as an empty one, and so does a gateway's page of any kind.
        match self.read(object, 0).await? {
            None => Ok(()),
            Some(_) => Err(BackendError::outcome_unknown(
                "S3 still serves an object after its deletion; check the endpoint, and try again",
            )),
        }
    }

    async fn clear(&self, tenant: TenantId) -> Result<(), BackendError> {
        self.delete_under(self.prefix.clone().join(tenant.to_string())).await
    }
}

impl fmt::Debug for S3Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.bucket, self.prefix)
    }
}
