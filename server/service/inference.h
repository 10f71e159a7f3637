#pragma once

#include "server/service/service.h"

namespace pliant::server {

// One inference request, from its arrival to its answer. Each port has a subclass that speaks its format.
class Inference : public Job {
 public:
  explicit Inference(Service& service) : service_(service) {}

  // Makes it ready for the scheduler, or throws. Then it must be submitted, or `fail` must be called.
  void prepare(InferRequest request, std::string_view version, Owner owner);
  void fail(const std::exception_ptr& cause) final;

 protected:
  // Makes the response. If this throws, the request fails, and its stream does not move on.
  virtual void encode(const Answer& answer) = 0;
  // Sends the response, or the failure in its place. It is called once, on any thread.
  virtual void deliver(const Failure* failure) = 0;

  Service& service_;
  const Clock::time_point arrival_ = Clock::now();
  std::optional<std::string> model_name_;  // Once it is set, the request counts in the metrics.

 private:
  struct Choice {
    size_t position;
    bool is_binary;
    uint64_t classes;
  };

  void end(size_t company) final;
  void arrange_inputs(const InferRequest& request);
  void choose_outputs(const InferRequest& request);
  Answer answer_from(const std::vector<Datum>& outputs) const;
  void let_go();

  std::shared_ptr<ServedModel> model_;
  std::optional<StreamTable::Lease> lease_;
  std::optional<Stream> stream_;  // A copy, which replaces the sequence's only if the request succeeds.
  std::vector<Datum> arguments_;
  std::vector<Choice> choices_;
  std::optional<std::string> id_;
  int64_t items_ = 1;
};

}  // namespace pliant::server
