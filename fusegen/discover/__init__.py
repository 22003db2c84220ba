"""The input end: find models on disk, and read their metafiles, configs and exported pipelines."""
